"""HTTP for the SDK, which goes only where it may, follows no redirect and reads only so much."""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator
from functools import cache

import httpx2

NEEDS_ADMINISTRATOR = (
    "Its address is a loopback, private or link-local one, which only an administrator of the "
    "installation may connect. Ask one, or run it on a runner."
)
_ANSWER_BYTES = 16 * 1024 * 1024
# Networks whose addresses carry an IPv4 address in their last four bytes.
_WRAPPING_IPV4 = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))


def resolve(host: str) -> list[str]:
    found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _WRAPPING_IPV4):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.is_site_local:
            return False
        else:
            address = address.sixtofour or address
    return address.is_global and not address.is_multicast


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Connects to the very address that it has checked, so a name cannot change in between."""

    def __init__(self, *, allows_private: bool) -> None:
        self._allows_private = allows_private
        self._inner = httpx2.AsyncHTTPTransport(verify=_certificates())
        # The SDK reports only that its connection closed.
        self.problem = ""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            response = await self._send(request)
        except (OSError, httpx2.TransportError) as error:
            self.problem = str(error) or type(error).__name__
            raise httpx2.TransportError(self.problem) from None
        if request.method == "POST":
            self.problem = _problem_with(response.status_code)
        if 300 <= response.status_code < 400:
            await response.aclose()
            raise httpx2.TransportError(self.problem)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream, self)
        return response

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = [str(ipaddress.ip_address(host))]
        except ValueError:
            addresses = await asyncio.to_thread(resolve, host)
        if not (self._allows_private or all(map(is_public, addresses))):
            raise PermissionError(NEEDS_ADMINISTRATOR)
        for address in addresses:
            pinned = httpx2.Request(
                request.method,
                request.url.copy_with(host=address),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": host},
            )
            try:
                return await self._inner.handle_async_request(pinned)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if address == addresses[-1]:
                    raise
        raise OSError(f"{host} has no address")


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, transport: GuardedTransport) -> None:
        self._stream, self._transport = stream, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > _ANSWER_BYTES:
                self._transport.problem = f"Its answer exceeds {_ANSWER_BYTES >> 20} MiB"
                raise httpx2.ReadError(self._transport.problem)
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _problem_with(status: int) -> str:
    if 300 <= status < 400:
        return "It answers with a redirect, which is not followed. Give the final address"
    if status in (401, 403):
        return f"It answers HTTP {status}. Check the credential"
    return f"It answers HTTP {status}" if status >= 400 else ""


@cache
def _certificates() -> ssl.SSLContext:
    """Return one TLS context for all, since loading certificates takes longer than a call."""
    return httpx2.create_ssl_context()
