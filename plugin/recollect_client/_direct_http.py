"""A POST straight over a socket. Importing `urllib.request` takes longer than a whole recall."""

# Not `socket`, which spends milliseconds on making enums of its constants.
import _socket
import io
import os
import sys

from recollect_client._typing import Any, NamedTuple

_PORTS = {"http": 80, "https": 443}
_LONGEST_LINE = 65_536
_MOST_HEADERS = 100


class Address(NamedTuple):
    scheme: str
    host: str
    port: int
    authority: str
    path: str


class Response(NamedTuple):
    status: int
    # The names are in lower case.
    headers: dict[str, str]
    body: bytes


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


def post(address: Address, headers: dict[str, str], body: bytes, timeout: float) -> Response:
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
