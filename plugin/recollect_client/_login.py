"""`recollect login` and `logout`, and the personal token that only a person's commands use."""

import contextlib
import os
import sys
from argparse import Namespace
from typing import Any

from recollect_client._connections import Connection, connected_folders, environment_connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, read_state, write_state
from recollect_client._keychain import Credential
from recollect_client._pairing import checked_address, pair
from recollect_client._terminal import show, show_json, warn
from recollect_client._workspace import find_workspace


def run_login(options: Namespace) -> None:
    login(options.url, open_browser=not options.no_browser, as_json=options.json)


def run_logout(options: Namespace) -> int:
    return 0 if logout(as_json=options.json) else 1


def login(url: str | None, *, open_browser: bool, as_json: bool = False) -> Connection:
    url = checked_address(url or usual_server("login"))
    # Find out now, before anyone approves a code, whether the result can be saved.
    _save_logins(known_logins())
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        pairing = pair(url, "personal", open_browser=open_browser)
        connection = Connection(url, pairing.brain)
        place = Credential(connection, "personal").replace(pairing.token)
        _save_logins([*(other for other in known_logins() if other != connection), connection])
        show(f"Logged in to {pairing.brain_name}, as {pairing.username}.\n{place}")
        show("An agent with a shell here can use it too, until you run `recollect logout`.")
    if (chosen := environment_connection() or folder_connection() or connection) != connection:
        source = "RECOLLECT_TOKEN" if chosen.environment_token else "this folder's connection"
        warn(f"Commands here still go to {chosen}, because of {source}.")
    if as_json:
        show_json(_describe(connection) | {"username": pairing.username, "role": pairing.role})
    return connection


def logout(*, as_json: bool) -> bool:
    """End every login. Return whether each server confirmed it."""
    ended = {connection: Credential(connection, "personal").end() for connection in known_logins()}
    if ended:
        _save_logins([])
    if as_json:
        show_json({"items": [_describe(each) | {"revoked": ended[each]} for each in ended]})
    else:
        show("\n".join(f"Logged out of {each}." for each in ended) or "You are not logged in.")
    return all(ended.values())


def usual_server(command: str) -> str:
    if url := os.environ.get("RECOLLECT_URL", "").strip():
        return url
    if connection := folder_connection():
        return connection.url
    known = {connection.url for connection in (*connected_folders().values(), *known_logins())}
    if len(known) != 1:
        raise RecollectError("configuration", f"Name the server: `recollect {command} URL`.")
    return known.pop()


def folder_connection() -> Connection | None:
    workspace = find_workspace(os.getcwd())
    return workspace.connection if workspace else None


def known_logins() -> list[Connection]:
    """Oldest first. They are listed in a file because a keychain cannot be searched."""
    entries = read_state(client_path("logins.json")).get("logins", [])
    return [Connection(entry["url"], entry["brain"]) for entry in entries]


def _save_logins(logins: list[Connection]) -> None:
    write_state(client_path("logins.json"), {"logins": [_describe(each) for each in logins]})


def _describe(connection: Connection) -> dict[str, Any]:
    return {"url": connection.url, "brain": connection.brain}
