"""Get a device's credential by a code that its user approves in the browser."""

import hashlib
import os
import secrets
import socket
import threading
import time
import webbrowser
from typing import NamedTuple

from recollect_client._errors import RecollectError
from recollect_client._files import client_path, write_private
from recollect_client._http import post_json
from recollect_client._keychain import TokenKind
from recollect_client._routed_http import is_loopback, server_of
from recollect_client._terminal import show, warn

_REQUEST_SECONDS = 15


class Pairing(NamedTuple):
    token: str
    brain: str
    brain_name: str
    username: str
    role: str


def checked_address(url: str) -> str:
    url = url.strip().rstrip("/")
    if server_of(url).startswith("http:") and not is_loopback(url):
        warn(f"{url} is plain http, so your token and sessions travel unencrypted. Prefer https.")
    return url


def pair(url: str, kind: TokenKind, *, open_browser: bool) -> Pairing:
    request = {"device_name": socket.gethostname(), "device_key": _device_key(), "kind": kind}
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
    command = {"agent": "connect", "personal": "login", "runner": "runner --server"}[kind]
    raise RecollectError("expired", f"The code expired. Run `recollect {command} {url}` again.")


def _device_key() -> str:
    """Return what tells this machine from another of the same name."""
    path = client_path("device-key")
    if not os.path.exists(path):
        write_private(path, secrets.token_hex(16))
    with open(path, "rb") as file:
        return hashlib.sha256(file.read().strip()).hexdigest()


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
