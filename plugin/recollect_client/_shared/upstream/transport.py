"""HTTP for the SDK, which goes only where it may and reads only so much.

The SDK follows a redirect only within the origin, and each request that it makes is checked here.
"""

import asyncio
import ipaddress
import socket
import ssl
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from urllib.parse import urlsplit

import httpx2

from recollect_client._shared.upstream.model import NotSent, Upstream

NEEDS_ADMINISTRATOR = (
    "Its address is a loopback, private or link-local one, which only an administrator of the "
    "installation may connect. Ask one, or run it on a runner."
)
ANSWER_BYTES = 16 * 1024 * 1024
# Networks whose addresses carry an IPv4 address in their last four bytes.
_WRAPPING_IPV4 = tuple(map(ipaddress.ip_network, ("::ffff:0:0/96", "64:ff9b::/96", "::/96")))
# Whether each request of the current call was challenged. The SDK sends in its caller's context.
_challenges: ContextVar[list[bool]] = ContextVar("challenges")


class Denied(NotSent):
    """The server answered HTTP 401 or 403."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Challenged(Denied):
    """The server answered a call with HTTP 401 and a challenge, so its tool did not run."""


def watch_challenges() -> list[bool]:
    """Return a list that will say, for each request of this task, whether it was challenged."""
    challenges: list[bool] = []
    _challenges.set(challenges)
    return challenges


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


def is_private(url: str) -> bool:
    """Say whether the host has a private address now. Each request checks again as it connects."""
    with suppress(OSError, UnicodeError):
        return not all(map(is_public, resolve(urlsplit(url).hostname or "")))
    return False


class GuardedTransport(httpx2.AsyncBaseTransport):
    """Connects to the very address that it has checked, so a name cannot change in between."""

    def __init__(self, *, allows_private: bool, private_hosts: Collection[str] = ()) -> None:
        self._allows_private, self._private_hosts = allows_private, private_hosts
        self._inner = httpx2.AsyncHTTPTransport(verify=_certificates())
        # The SDK reports only that its connection closed.
        self.problem, self.status = "", 0
        # With the older transport, one GET carries all of a session's answers.
        self.uses_sse = False
        self.has_session_id = False

    def client_for(self, upstream: Upstream) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            transport=self,
            # Uncompressed, since a compressing proxy may hold back a stream's events.
            headers={"Accept-Encoding": "identity", **upstream.headers},
            timeout=httpx2.Timeout(None, connect=10),
            trust_env=False,
        )

    def failure(self, message: str) -> NotSent:
        """Return the error for a session that could not be opened, or could not list its tools."""
        return Denied(message, self.status) if self.status in (401, 403) else NotSent(message)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        challenges = _challenges.get([])
        challenges.append(False)
        try:
            response = await self._send(request)
        except (OSError, httpx2.TransportError) as error:
            self.problem, self.status = str(error) or type(error).__name__, 0
            raise httpx2.TransportError(self.problem) from None
        if self.uses_sse and request.method == "GET" and response.is_success:
            return response  # The SDK limits each of its events.
        self.has_session_id |= "Mcp-Session-Id" in response.headers
        if _moves_within(request, response):
            challenges.pop()
        elif request.method == "POST" or self.uses_sse:
            self.problem, self.status = _problem_with(response.status_code), response.status_code
            # A 401 without a challenge may be one that the tool itself met as it ran.
            challenges[-1] = self.status == 401 and "WWW-Authenticate" in response.headers
        headers = response.headers.copy()
        headers.pop("Content-Encoding", None)
        body = _Bounded(response, self)
        return httpx2.Response(response.status_code, headers=headers, stream=body)

    async def aclose(self) -> None:
        await self._inner.aclose()

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = [str(ipaddress.ip_address(host))]
        except ValueError:
            addresses = await asyncio.to_thread(resolve, host)
        may_be_private = self._allows_private or host in self._private_hosts
        if not (may_be_private or all(map(is_public, addresses))):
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
    """An answer's body, decompressed here so that the limit counts what is held in memory."""

    def __init__(self, response: httpx2.Response, transport: GuardedTransport) -> None:
        self._response, self._transport = response, transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            if (size := size + len(chunk)) > ANSWER_BYTES:
                self._transport.problem = f"Its answer exceeds {ANSWER_BYTES >> 20} MiB"
                raise httpx2.ReadError(self._transport.problem)
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


def _moves_within(request: httpx2.Request, response: httpx2.Response) -> bool:
    """Say whether the answer asks for the same request at another path of the same origin."""
    if response.status_code not in (307, 308) or "Location" not in response.headers:
        return False
    target = request.url.join(response.headers["Location"])
    return (target.scheme, target.netloc) == (request.url.scheme, request.url.netloc)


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
