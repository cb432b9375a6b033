"""Call a Brain's operations over REST.

One JSON request with one deadline, on the standard library alone.

A POST through `urllib`, for what `_direct_http` leaves out: proxies and unusual addresses.

A POST straight over a socket. Importing `urllib.request` takes longer than a whole recall.
"""

# Not `socket`, which spends milliseconds on making enums of its constants.
import _socket
import io
import ipaddress
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from typing import TYPE_CHECKING, Any, NamedTuple

from recollect_client import __version__
from recollect_client._local.background import Job
from recollect_client._shared.errors import RecollectError

if TYPE_CHECKING:
    from collections.abc import Callable

_HEADERS = {
    "Accept": "application/json",
    "Content-Type": "application/json",
    "User-Agent": f"recollect-client/{__version__}",
}

_PORTS = {"http": 80, "https": 443}
_LONGEST_LINE = 65_536
_MOST_HEADERS = 100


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
            f"{self.url}/api/brains/{_quote(self.brain, safe='')}/{_quote(path, safe='/')}",
            payload,
            timeout=self.timeout if timeout is None else timeout,
            headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
        )


def retry_on_429(request: "Callable[[float], dict[str, Any]]", seconds: float) -> dict[str, Any]:
    """Wait out each 429 that ends within `seconds`. `request` is given the time that is left."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return request(deadline - time.monotonic())
        except RecollectError as error:
            pause = error.retry_after or 1
            # The second is for the request itself, which should not end as a timeout.
            if error.status != 429 or time.monotonic() + pause + 1 > deadline:
                raise
        time.sleep(pause)


def _quote(text: str, *, safe: str) -> str:
    # The usual names need no quoting, and a hook then need not import the code for it.
    if text.isascii() and all(char.isalnum() or char in f"-_{safe}" for char in text):
        return text
    from urllib.parse import quote

    return quote(text, safe=safe)


def post_json(
    url: str, payload: object, *, timeout: float, headers: dict[str, str] | None = None
) -> dict[str, Any]:
    """POST and return the answer's JSON object, within `timeout` seconds in all."""
    request = (_HEADERS | (headers or {}), json.dumps(payload).encode(), timeout + 1)
    # In a thread: a socket's timeout covers neither name lookup nor an answer that trickles in.
    if address := direct_address(url):
        server = f"{address.scheme}://{address.authority}"
        exchange = Job(lambda: post_direct_http(address, *request))
    else:
        server = server_of(url)
        exchange = Job(lambda: post(url, *request))
    if not exchange.wait(max(timeout, 0)):
        raise RecollectError("timeout", f"{server} did not answer in time.")
    try:
        response = exchange.result()
    except Exception as error:
        raise RecollectError(
            "unreachable",
            f"Cannot reach {server} ({error}). Check the address, and that the server is running.",
        ) from error
    return _decode(response, server)


class Response(NamedTuple):
    status: int
    # The names are in lower case.
    headers: dict[str, str]
    body: bytes


def _decode(response: Response, server: str) -> dict[str, Any]:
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
                f"{server} redirects to {response.headers.get('location')}. Use the final address."
            )
        case _:
            code = "bad_answer"
            message = f"{server} gave an answer that is not Recollect's (HTTP {status})."
    wait = response.headers.get("retry-after", "")
    raise RecollectError(
        str(code), message, status=status, retry_after=int(wait) if wait.isdecimal() else 0
    )


def post(url: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
    """Without a body it is a GET."""
    request = urllib.request.Request(url, data=body, headers=headers)
    try:
        with _opener(url).open(request, timeout=timeout) as response:
            fields = {name.lower(): value for name, value in response.headers.items()}
            return Response(response.status, fields, response.read())
    except urllib.error.URLError as error:
        raise OSError(error.reason) from error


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


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    authority: str
    path: str


def direct_address(url: str) -> Address | None:
    """Take apart an ordinary address that no proxy applies to. Return None for any other."""
    scheme, _, rest = url.partition("://")
    authority, _, path = rest.partition("/")
    host, colon, port = authority.partition(":")
    if not (url.isascii() and url.isprintable()) or " " in url or "#" in url:
        return None
    is_plain_name = host.replace(".", "").replace("-", "").isalnum()
    if scheme not in _PORTS or not is_plain_name or _may_use_proxy(scheme, host):
        return None
    if colon and not (port.isdigit() and len(port) <= 5 and 0 < int(port) < 65_536):
        return None
    return Address(scheme, host, int(port or _PORTS[scheme]), authority, f"/{path}")


def post_direct_http(
    address: Address, headers: dict[str, str], body: bytes, timeout: float
) -> Response:
    """`timeout` bounds each wait, not their sum. Raises `OSError` or `ValueError`."""
    fields = {"Host": address.authority, "Content-Length": len(body), "Connection": "close"}
    lines = [f"POST {address.path} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in (fields | headers).items()]
    if not all(map(str.isprintable, lines)):
        raise ValueError("a header has stray characters")
    connection = _connect(address, timeout)
    try:
        if address.scheme == "https":
            connection = _secure(connection, address.host, timeout)
        connection.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
        return _read_response(io.BufferedReader(_Incoming(connection)))
    finally:
        connection.close()


def _may_use_proxy(scheme: str, host: str) -> bool:
    if host in ("127.0.0.1", "localhost"):
        return False
    # These two also have proxy settings outside the environment.
    return sys.platform in ("darwin", "win32") or f"{scheme}_proxy" in map(str.lower, os.environ)


def _connect(address: Address, timeout: float) -> _socket.socket:
    failure = OSError("the name has no address")
    # As bytes, because a string would load the codec for international names.
    for family, kind, protocol, _, target in _socket.getaddrinfo(
        address.host.encode(), address.port, 0, _socket.SOCK_STREAM
    ):
        connection = None
        try:
            connection = _socket.socket(family, kind, protocol)
            connection.settimeout(timeout)
            connection.connect(target)
            connection.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            return connection
        except OSError as error:
            failure = error
            if connection:
                connection.close()
    raise failure


def _secure(connection: _socket.socket, host: str, timeout: float) -> _socket.socket:
    import socket
    import ssl

    context = ssl.create_default_context()
    with socket.socket(fileno=connection.detach()) as unsecured:
        unsecured.settimeout(timeout)
        return context.wrap_socket(unsecured, server_hostname=host)


class _Incoming(io.RawIOBase):
    def __init__(self, connection: _socket.socket) -> None:
        self._connection = connection

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._connection.recv_into(buffer)


def _read_response(stream: io.BufferedIOBase) -> Response:
    version, _, rest = _read_line(stream).partition(" ")
    if not (version.startswith("HTTP/1.") and rest[:3].isdecimal()):
        raise ValueError("the answer is not HTTP")
    status, headers = int(rest[:3]), _read_headers(stream)
    if status < 200:
        return _read_response(stream)
    if status in (204, 304):
        body = b""
    elif headers.get("transfer-encoding", "").lower() == "chunked":
        body = _read_chunks(stream)
    elif "content-length" in headers:
        body = _read_exactly(stream, int(headers["content-length"]))
    else:
        body = stream.read()
    return Response(status, headers, body)


def _read_headers(stream: io.BufferedIOBase) -> dict[str, str]:
    headers: dict[str, str] = {}
    for _ in range(_MOST_HEADERS):
        if not (line := _read_line(stream)):
            return headers
        name, _colon, value = line.partition(":")
        headers[name.lower()] = value.strip()
    raise ValueError("the answer has too many headers")


def _read_chunks(stream: io.BufferedIOBase) -> bytes:
    chunks = []
    while size := int(_read_line(stream).partition(";")[0], 16):
        chunks.append(_read_exactly(stream, size))
        _read_line(stream)
    return b"".join(chunks)


def _read_line(stream: io.BufferedIOBase) -> str:
    line = stream.readline(_LONGEST_LINE)
    if not line.endswith(b"\n"):
        raise ConnectionError("the answer broke off")
    return line.decode("latin-1").rstrip("\r\n")


def _read_exactly(stream: io.BufferedIOBase, size: int) -> bytes:
    data = stream.read(size)
    if len(data) != size:
        raise ConnectionError("the answer broke off")
    return data
