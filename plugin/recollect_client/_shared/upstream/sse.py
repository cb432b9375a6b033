"""The older transport, HTTP with server-sent events, for servers that speak no other."""

from collections.abc import Callable

import httpx2
from mcp import Client
from mcp.client.sse import sse_client

from recollect_client._shared.upstream.model import Upstream
from recollect_client._shared.upstream.transport import ANSWER_BYTES, GuardedTransport

# After these answers to the first POST, the specification has a client try this transport.
SIGNS_OF_SSE = (400, 404, 405)


def older_client(upstream: Upstream, guard: GuardedTransport, close: Callable[[], None]) -> Client:
    """Return a client for the server. `close` ends its session once a message is refused."""

    # The SDK would go on waiting for that message's answer.
    async def close_if_refused(response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.is_error:
            close()

    guard.uses_sse = True
    http = guard.client_for(upstream)
    http.event_hooks["response"].append(close_if_refused)
    transport = sse_client(
        upstream.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=ANSWER_BYTES
    )
    return Client(transport, mode="legacy", cache=None, validate_tool_results=False)
