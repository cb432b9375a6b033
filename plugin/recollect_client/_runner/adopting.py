"""Take a stdio server's secrets from an agent host's configuration, into the runner's own files."""

import os
import re
import shutil
from pathlib import Path
from typing import Any

from recollect_client._hosts.jsonc import SettingsFile
from recollect_client._local.connections import Connection
from recollect_client._runner.allowed import Definition, runner_path
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import file_key, write_private

_PLACES = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp.servers",), ("mcp",), ())
_PLACEHOLDER = re.compile(r"\$\{|\{env:")


def adopt_secrets(
    brain: Connection, name: str, definition: Definition, file: str
) -> dict[str, str]:
    """Store the file's values for the definition's `env:` secrets, and return their new sources.

    A secret that is no longer in the file keeps its stored value only if the definition already
    uses that, since it may have been stored for another program.
    """
    variables = _variables_of(_find_server(file, name, definition.command))
    sources = {}
    for variable, source in definition.secrets.items():
        value, path = variables.get(variable, ""), _path_of(brain, name, variable)
        is_in_use = is_adopted(brain, name, variable, source)
        if not (source.startswith("env:") or is_in_use):
            continue
        is_in_file = value.strip() and not _PLACEHOLDER.search(value)
        if is_in_file:
            write_private(path, value)
        if is_in_file or (is_in_use and os.path.isfile(path)):
            sources[variable] = f"file:{path}"
    if not sources:
        raise RecollectError(
            "usage",
            f"{file} has no value for any --secret NAME=env:NAME that you gave. The connection's "
            "page shows those options.",
        )
    return sources


def is_adopted(brain: Connection, name: str, variable: str, source: str) -> bool:
    return source == f"file:{_path_of(brain, name, variable)}"


def forget_secrets(brain: Connection, name: str) -> None:
    if os.path.isdir(folder := _folder_of(brain, name)):
        shutil.rmtree(folder)


def _folder_of(brain: Connection, name: str) -> str:
    return runner_path(brain, "secrets", file_key(name))


def _path_of(brain: Connection, name: str, variable: str) -> str:
    return os.path.join(_folder_of(brain, name), variable)


def _find_server(file: str, name: str, command: list[str]) -> dict[str, Any]:
    """Return the server of that name or, since importing may rename one, with that command."""
    if not (path := Path(file).expanduser()).is_file():
        raise RecollectError("usage", f"{file} is not a file. Check --secrets-from.")
    places = (place for place in map(SettingsFile(path).get, _PLACES) if isinstance(place, dict))
    servers = {
        label: server
        for place in places
        for label, server in place.items()
        if isinstance(server, dict) and "command" in server
    }
    if name in servers:
        return servers[name]
    wanted = _without_values(command)
    by_name = [each for label, each in servers.items() if _letters_of(label) == _letters_of(name)]
    by_command = [each for each in servers.values() if _without_values(_words_of(each)) == wanted]
    if len(alike := by_name or by_command) != 1:
        raise RecollectError(
            "usage",
            f"{file} has no server called {name}. Give the file that was imported, or rename the "
            "server in it.",
        )
    return alike[0]


def _letters_of(name: str) -> str:
    return re.sub(r"\W", "", name).lower()


def _words_of(server: dict[str, Any]) -> list[str]:
    parts = (server["command"], server.get("args") or [])
    return [str(word) for part in parts for word in (part if isinstance(part, list) else [part])]


def _without_values(words: list[str]) -> list[str]:
    return [word.partition("=")[0] for word in " ".join(words).split()]


def _variables_of(server: dict[str, Any]) -> dict[str, str]:
    """Return a server's variables, with those that it gives to Docker as `-e NAME=VALUE`."""
    variables = dict(word.split("=", 1) for word in _words_of(server) if "=" in word)
    given = server.get("env") or server.get("environment")
    for name, value in given.items() if isinstance(given, dict) else ():
        if value is not None:
            variables[name] = str(value)
    return variables
