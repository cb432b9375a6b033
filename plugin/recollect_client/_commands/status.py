"""`recollect status`: this folder's connection and, where one is installed, the local server.

`recollect logs`: this data folder's server log and the client's failures, in order of time.
"""

import json
import os
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, islice
from typing import Any

from recollect_client._commands.claims import field
from recollect_client._hook.session import describe_checkpoints, wants_checkpoints
from recollect_client._hosts.installer import installed_hosts
from recollect_client._local.queue import count_events
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, data_home
from recollect_client._shared.terminal import (
    LEVELS,
    SERVER_LOG,
    counted,
    entry_text,
    show,
    show_json,
    tell,
)
from recollect_client.client import Client

Entry = dict[str, Any]

_FOLLOW_SECONDS = 0.25


def run(options: Namespace) -> int:
    server = options.describe_server() if options.describe_server else None
    status = _connection_status(options.brain) | {"server": server}
    is_connected = bool(status["url"])
    if options.json:
        show_json(status)
    else:
        # Whoever installed everything, yet works on a team's server, has no use for this part.
        if server and (server["database"] or not is_connected):
            show(f"{_server_text(server)}\n")
        show(_client_text(status))
    if is_connected or options.brain or not server:
        return 1 if status["problem"] else 0
    return 0 if server["state"] == "running" else 1


def _connection_status(brain: str | None) -> dict[str, Any]:
    workspace, (waiting, rejected) = find_workspace("."), count_events()
    status: dict[str, Any] = {
        **dict.fromkeys(["url", "brain", "repository", "user", "role", "problem"]),
        "folder": workspace and workspace.root,
        "hosts": installed_hosts(),
        "checkpoints": wants_checkpoints(),
        "queued": waiting,
        "rejected": rejected,
    }
    try:
        client = Client.for_folder(brain=brain)
        status |= {"url": client.url, "brain": client.brain, "repository": client.repository}
        answer = client.status()
        status |= {"user": answer["user"], "role": answer["role"]}
    except RecollectError as error:
        status["problem"] = error.message
    return status


def _client_text(status: dict[str, Any]) -> str:
    queue = f"{counted(status['queued'], 'event')} waiting"
    fields = [
        ("You", status["user"] and f"{status['user']}, a {status['role']}"),
        ("Folder", status["folder"] or "not connected, so sessions here are not captured"),
        ("Repository", status["repository"]),
        ("Hosts", ", ".join(status["hosts"]) or "none has the plugin"),
        ("Checkpoints", describe_checkpoints()),
        ("Queue", queue + (f", {status['rejected']} rejected" if status["rejected"] else "")),
    ]
    if not status["url"]:
        return _section("No Brain is connected here", [*fields, ("Next", status["problem"])])
    problem = status["problem"] and f"{status['problem']}\n`recollect doctor` says more."
    return _section(f"{status['brain']} at {status['url']}", [*fields, ("Problem", problem)])


def _server_text(server: dict[str, Any]) -> str:
    pending, model = server["pending_jobs"], server["model"]
    if model == "off":
        model = "none, so recall goes by words alone"
    elif model and server["semantic"] is not None:
        model += ", ready" if server["semantic"] else ", not ready"
    fields = [
        ("Version", server["version"]),
        ("Runs", ", ".join(server["roles"])),
        ("Data", server["home"]),
        ("Database", server["database"]),
        ("Jobs", None if pending is None else f"{pending:,} pending"),
        ("Model", model),
        ("Next" if server["state"] == "stopped" else "Problem", server["problem"]),
    ]
    where = f" at {server['url']}" if server["url"] else ""
    return _section(f"The server is {server['state']}{where}", fields)


def _section(heading: str, fields: list[tuple[str, Any]]) -> str:
    return "\n".join([heading, *(field(label, text) for label, text in fields if text)])


def run_logs(options: Namespace) -> None:
    def is_wanted(entry: Entry) -> bool:
        is_severe = _severity(entry["level"]) >= _severity(options.level)
        return is_severe and options.request in (None, entry.get("request_id"))

    def write(entries: list[Entry]) -> None:
        for entry in entries:
            show(json.dumps(entry) if options.json else entry_text(entry))

    logs = [
        _Log(os.path.join(data_home(), *SERVER_LOG), _server_entry),
        _Log(client_path("client.log"), _client_entry),
    ]
    latest = [
        entry
        for log in logs
        for entry in reversed([*islice(filter(is_wanted, log.backwards()), options.lines)])
    ]
    write(sorted(latest, key=_moment)[-options.lines :])
    if not latest and not options.follow:
        is_filtered = options.request or options.level != LEVELS[0]
        tell(f"The logs in {data_home()} have no {'such ' if is_filtered else ''}entries.")
    while options.follow:
        time.sleep(_FOLLOW_SECONDS)
        write(sorted((e for log in logs for e in log.news() if is_wanted(e)), key=_moment))


class _Log:
    """A file and its predecessors, `.1` being the latest. None is held open, for Windows."""

    def __init__(self, path: str, parse: Callable[[str], Entry]) -> None:
        self._path, self._parse = path, parse
        self._inode: int | None = None
        self._offset = 0

    def backwards(self) -> Iterator[Entry]:
        yield from self._entries(self._read_on(self._path)[::-1])
        for number in count(1):
            try:
                with open(f"{self._path}.{number}", "rb") as file:
                    lines = file.readlines()
            except FileNotFoundError:
                return
            yield from self._entries(lines[::-1])

    def news(self) -> Iterator[Entry]:
        with suppress(FileNotFoundError):
            if os.stat(f"{self._path}.1").st_ino == self._inode:
                yield from self._entries(self._read_on(f"{self._path}.1"))
        yield from self._entries(self._read_on(self._path))

    def _read_on(self, path: str) -> list[bytes]:
        """The whole lines that were added since the last call."""
        try:
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                if status.st_ino != self._inode or status.st_size < self._offset:
                    self._inode, self._offset = status.st_ino, 0
                file.seek(self._offset)
                lines = [line for line in file if line.endswith(b"\n")]
        except FileNotFoundError:
            return []
        self._offset += sum(map(len, lines))
        return lines

    def _entries(self, lines: list[bytes]) -> Iterator[Entry]:
        for line in lines:
            try:
                entry = self._parse(line.decode("utf-8-sig", "replace").strip())
                _moment(entry)
            except (ValueError, LookupError, TypeError):
                continue  # A crash or a full disk cut it short.
            yield entry


def _server_entry(line: str) -> Entry:
    entry = json.loads(line)
    return {**entry, "level": str(entry["level"]), "message": entry["message"]}


def _client_entry(line: str) -> Entry:
    stamp, _, message = line.partition(" ")
    moment = datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").astimezone(UTC)
    written = moment.isoformat(timespec="milliseconds")
    return {"time": written, "level": "error", "message": message, "process": "client"}


def _moment(entry: Entry) -> float:
    return datetime.fromisoformat(entry["time"]).timestamp()


def _severity(level: str) -> int:
    return LEVELS.index(level) if level in LEVELS else len(LEVELS)  # Such as `critical`.
