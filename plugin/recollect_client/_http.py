"""One JSON request with one deadline, on the standard library alone."""

import http.client
import ipaddress
import json
import threading
import urllib.parse
import urllib.request
from typing import Any, NamedTuple

from recollect_client import __version__
from recollect_client._errors import RecollectError


class _Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def post_json(
    url: str, payload: object, *, timeout: float, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """POST and return the answer's JSON object, within `timeout` seconds in all."""
    server = server_of(url)
    request = urllib.request.Request(
        url,
        data=json.dumps(payload).encode(),
        headers={
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": f"recollect-client/{__version__}",
            **(headers or {}),
        },
    )
    outcomes: list[_Response | Exception] = []

    def exchange() -> None:
        try:
            with _opener(url).open(request, timeout=timeout + 1) as response:
                outcomes.append(_Response(response.status, response.headers, response.read()))
        except Exception as error:
            outcomes.append(error)

    # A socket's timeout covers neither name lookup nor an answer that trickles in.
    thread = threading.Thread(target=exchange, daemon=True)
    thread.start()
    thread.join(timeout)
    if not outcomes:
        raise RecollectError("timeout", f"{server} did not answer in time.")
    if isinstance(outcome := outcomes[0], Exception):
        reason = getattr(outcome, "reason", outcome)
        raise RecollectError(
            "unreachable",
            f"Cannot reach {server} ({reason}). Check the address, and that the server is running.",
        ) from outcome
    return _decode(outcome, server)


def server_of(url: str) -> str:
    """Return `scheme://host:port`, or refuse what is not a plain http(s) address."""
    try:
        parts = urllib.parse.urlsplit(url)
        has_host = parts.hostname and parts.port != 0 and "@" not in parts.netloc
        if parts.scheme in ("http", "https") and has_host:
            return f"{parts.scheme}://{parts.netloc}"
    except ValueError:
        pass
    raise RecollectError(
        "configuration",
        "The server's address must look like https://recollect.example or "
        "http://127.0.0.1:8787, with no user name or password.",
    )


def is_loopback(url: str) -> bool:
    host = urllib.parse.urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _opener(url: str) -> urllib.request.OpenerDirector:
    # No redirect handler: a redirect would carry the token to an address that nobody chose.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    if not is_loopback(url):
        opener.add_handler(urllib.request.ProxyHandler())
    if url.lower().startswith("https:") or not is_loopback(url):
        opener.add_handler(urllib.request.HTTPSHandler())
    return opener


def _decode(response: _Response, server: str) -> dict[str, Any]:
    status = response.status
    try:
        answer = json.loads(response.body)
    except ValueError:
        answer = None
    if status in (202, 204) and not response.body:
        return {}
    if 200 <= status < 300 and isinstance(answer, dict):
        return answer
    match answer:
        case {"error": {"code": code, "message": str(message)}}:
            pass
        case _ if 300 <= status < 400:
            code = "redirect"
            message = (
                f"{server} redirects to {response.headers['Location']}. Use the final address."
            )
        case _:
            code = "bad_answer"
            message = f"{server} gave an answer that is not Recollect's (HTTP {status})."
    wait = response.headers.get("Retry-After", "")
    raise RecollectError(
        str(code), message, status=status, retry_after=int(wait) if wait.isdecimal() else 0
    )
