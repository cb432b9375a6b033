"""Pair this device by a code that its user approves in a browser, and log in and out."""

import contextlib
import os
import secrets
import socket
import sys
import threading
import time
import webbrowser
from argparse import Namespace
from typing import Any, NamedTuple

from recollect_client._local import connections
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import Credential, TokenKind
from recollect_client._local.http import is_loopback, post_json, server_of
from recollect_client._local.workspace import find_workspace
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import show, show_json, warn

_REQUEST_SECONDS = 15


class Pairing(NamedTuple):
    token: str
    brain: str
    brain_name: str
    username: str
    role: str


def run_login(options: Namespace) -> None:
    login(options.url, open_browser=not options.no_browser, as_json=options.json)


def run_logout(options: Namespace) -> int:
    """End every login. Fail unless each server confirms it."""
    ended = {connection: Credential(connection, "personal").end() for connection in known_logins()}
    if ended:
        _save_logins([])
    if options.json:
        show_json({"items": [_describe(each) | {"revoked": ended[each]} for each in ended]})
    else:
        show("\n".join(f"Logged out of {each}." for each in ended) or "You are not logged in.")
    return 0 if all(ended.values()) else 1


def login(url: str | None, *, open_browser: bool, as_json: bool = False) -> Connection:
    url = checked_address(url or default_server("login"))
    # Find out now, before anyone approves a code, whether the result can be saved.
    _save_logins(known_logins())
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        pairing = pair(url, "personal", open_browser=open_browser)
        connection = Connection(url, pairing.brain)
        place = Credential(connection, "personal").replace(pairing.token)
        _save_logins([*(other for other in known_logins() if other != connection), connection])
        show(f"Logged in to {pairing.brain_name}, as {pairing.username}.\n{place}")
        show("An agent with a shell here can use it too, until you run `recollect logout`.")
    chosen = connections.environment_connection() or folder_connection()
    if chosen and chosen != connection:
        source = "RECOLLECT_TOKEN" if chosen.environment_token else "this folder's connection"
        warn(f"Commands here still go to {chosen}, because of {source}.")
    if as_json:
        show_json(_describe(connection) | {"username": pairing.username, "role": pairing.role})
    return connection


def default_server(command: str) -> str:
    """Return the address to use when the command names none."""
    if url := os.environ.get("RECOLLECT_URL", "").strip():
        return url
    if connection := folder_connection():
        return connection.url
    known = {each.url for each in (*connections.connected_folders().values(), *known_logins())}
    if len(known) != 1:
        raise RecollectError("configuration", f"Name the server: `recollect {command} URL`.")
    return known.pop()


def folder_connection() -> Connection | None:
    workspace = find_workspace(os.getcwd())
    return workspace.connection if workspace else None


def known_logins() -> list[Connection]:
    """Return the logins, oldest first. A file lists them, since a keychain cannot be searched."""
    entries = files.read_state(files.client_path("logins.json")).get("logins", [])
    return [Connection(entry["url"], entry["brain"]) for entry in entries]


def _save_logins(logins: list[Connection]) -> None:
    files.write_state(files.client_path("logins.json"), {"logins": list(map(_describe, logins))})


def _describe(connection: Connection) -> dict[str, Any]:
    return {"url": connection.url, "brain": connection.brain}


def checked_address(url: str) -> str:
    """Return the address tidied up. Refuse a malformed one, and warn of plain http."""
    url = url.strip().rstrip("/")
    if server_of(url).startswith("http:") and not is_loopback(url):
        warn(f"{url} is plain http, so your token and sessions travel unencrypted. Prefer https.")
    return url


def pair(url: str, kind: TokenKind, *, open_browser: bool) -> Pairing:
    """Show a code, and wait until the user approves it in the portal."""
    # The key tells this machine from another of the same name.
    path = files.client_path("device-key")
    if not os.path.exists(path):
        files.write_private(path, secrets.token_hex(16))
    with open(path, "rb") as file:
        device_key = files.digest(file.read().strip())
    request = {"device_name": socket.gethostname(), "device_key": device_key, "kind": kind}
    started = post_json(f"{url}/api/pairing/start", request, timeout=_REQUEST_SECONDS)
    link = str(started.get("verification_url"))
    if not link.startswith(("http://", "https://")):
        raise RecollectError("bad_answer", f"{url} is not a Recollect server. Check the address.")
    show(f"Open this page, check that it shows the code {started['user_code']}, and pick a Brain:")
    show(f"\n    {link}\n\nWaiting for your approval...")
    if open_browser:
        # Some browsers do not return until they are closed.
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

    deadline = time.monotonic() + started["expires_in"]
    while time.monotonic() < deadline:
        time.sleep(started["interval"])
        answer = _poll(url, started["device_code"])
        match answer.get("status"):
            case "approved":
                return Pairing(*(answer.get(field, "") for field in Pairing._fields))
            case "denied":
                raise RecollectError("denied", "The request was denied, so nothing has changed.")
            case "expired":
                break
    command = {"agent": "connect", "personal": "login", "runner": "runner --pair --server"}[kind]
    raise RecollectError("expired", f"The code expired. Run `recollect {command} {url}` again.")


def _poll(url: str, device_code: str) -> dict[str, str]:
    try:
        request = {"device_code": device_code}
        return post_json(f"{url}/api/pairing/poll", request, timeout=_REQUEST_SECONDS)
    except RecollectError as error:
        # A restart or a dropped connection need not cost the user the code.
        if 300 <= error.status < 500 and error.status != 429:
            raise
        time.sleep(error.retry_after)
        return {"status": "pending"}
