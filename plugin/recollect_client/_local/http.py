"""Call a Brain's operations over REST. Importing this takes 30 ms, so hooks do it only to ask."""

import ipaddress
import json
import time
from collections.abc import Callable
from contextlib import closing
from email.message import Message
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit, urlunsplit

from recollect_client import __version__
from recollect_client._local.threads import Pending
from recollect_client._shared.errors import RecollectError

_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": f"recollect-client/{__version__}",
}


class Response(NamedTuple):
    status: int
    headers: Message
    body: bytes


class Rest:
    """A Brain on a server, reached with one token. `timeout` bounds each whole call, in seconds."""

    def __init__(self, url: str, brain: str, token: str, *, timeout: float = 30) -> None:
        if not (token.isascii() and token.isprintable()):
            raise RecollectError("configuration", "The token has stray characters. Copy it again.")
        self.url = url.rstrip("/")
        self.brain = brain
        self.timeout = timeout
        self._token = token

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        """Run an operation such as `memory.recall`. Raises `RecollectError` if it fails."""
        path = operation.replace(".", "/")
        return retry_on_429(lambda left: self.post(path, arguments, timeout=left), self.timeout)

    def post(
        self,
        path: str,
        payload: object,
        headers: dict[str, str] | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        return post_json(
            f"{self.url}/api/brains/{quote(self.brain, safe='')}/{quote(path)}",
            payload,
            timeout=self.timeout if timeout is None else timeout,
            headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
        )


def retry_on_429(request: Callable[[float], dict[str, Any]], seconds: float) -> dict[str, Any]:
    """Wait out each 429 that ends within `seconds`. `request` is given the time that is left."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return request(deadline - time.monotonic())
        except RecollectError as error:
            pause = error.retry_after or 1
            # One more second is for the request itself, which should not end as a timeout.
            if error.status != 429 or time.monotonic() + pause + 1 > deadline:
                raise
        time.sleep(pause)


def post_json(
    url: str, payload: object, *, timeout: float, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """POST and return the answer's JSON object, within `timeout` seconds in all."""
    server, body = server_of(url), json.dumps(payload).encode()
    # A socket's timeout covers neither name lookup nor an answer that trickles in.
    exchange = Pending(lambda: post(url, _HEADERS | (headers or {}), body, timeout + 1))
    if not exchange.ends_within(timeout):
        raise RecollectError("timeout", f"{server} did not answer in time.")
    try:
        response = exchange.result()
    except Exception as error:
        remedy = sandbox_remedy(error) or "Check the address, and that the server is running."
        raise RecollectError("unreachable", f"Cannot reach {server} ({error}). {remedy}") from error
    return _decode(response, server)


def sandbox_remedy(error: Exception) -> str:
    """Return what to do if this machine forbade the connection, and otherwise nothing."""
    if not isinstance(error, PermissionError):
        return ""
    return (
        "A sandbox or a firewall keeps this command from the network. If an agent ran it, approve "
        "running it outside the sandbox, or run it in your own terminal."
    )


def post(url: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
    """Send a POST, or without a body a GET, and return the response whatever its status."""
    if not is_loopback(url):
        return _post_to_another_machine(url, headers, body, timeout)
    address = urlsplit(url)
    target = urlunsplit(address._replace(scheme="", netloc="", fragment=""))
    kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
    with closing(kind(address.netloc, timeout=timeout)) as connection:
        connection.request("GET" if body is None else "POST", target, body, headers)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def _post_to_another_machine(
    url: str, headers: dict[str, str], body: bytes | None, timeout: float
) -> Response:
    """Send the request through urllib, which knows this machine's proxies."""
    # Here, because they add 10 ms to a hook, and a server on this machine needs no proxy.
    import urllib.error
    import urllib.request

    # No redirect handler: a redirect would carry the token to an address that nobody chose.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    try:
        with opener.open(urllib.request.Request(url, body, headers), timeout=timeout) as response:
            return Response(response.status, response.headers, response.read())
    except urllib.error.URLError as error:
        kind = PermissionError if isinstance(error.reason, PermissionError) else OSError
        raise kind(error.reason) from error


def _decode(response: Response, server: str) -> dict[str, Any]:
    """Return the JSON object of a success, or raise the error that the response stands for."""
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
            code, location = "redirect", response.headers["location"]
            message = f"{server} redirects to {location}. Use the final address."
        case _:
            code = "bad_answer"
            message = f"{server} gave an answer that is not Recollect's (HTTP {status})."
    wait = response.headers.get("retry-after", "").strip()
    retry_after = int(wait) if wait.isdecimal() else 0
    raise RecollectError(str(code), message, status=status, retry_after=retry_after)


def server_of(url: str) -> str:
    """Return `scheme://host:port`, or refuse what is not a plain http(s) address."""
    try:
        parts = urlsplit(url)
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
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
