"""Stateless MCP over Streamable HTTP: the SDK's server, driven from a Django view."""

import asyncio
import json
from collections.abc import MutableMapping
from typing import Any
from urllib.parse import urlsplit

from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import Error as DatabaseFailure
from django.http import HttpRequest, HttpResponse
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from brains.access import actor_for_token
from brains.core.actors import Actor, Surface
from brains.core.errors import DomainError, Forbidden
from brains.oauth.discovery import with_challenge
from config.api import mcp_cancelling as cancelling
from config.api.authentication import count_request, token_from_header
from config.api.errors import as_outage, error_body, error_response
from config.api.mcp_calls import as_text
from config.api.mcp_tools import Caller, call_tool, list_tools
from config.api.parsing import read_json
from recollect_client import __version__
from recollect_client._shared.agent_tools import INSTRUCTIONS, SESSION_KEY
from tools.calls.services import waiting_request


async def agent(request: HttpRequest, slug: str) -> HttpResponse:
    origin = request.headers.get("Origin")
    own = {request.get_host(), urlsplit(settings.PUBLIC_URL).netloc}
    if origin is not None and origin.partition("://")[2] not in own:
        return error_response(Forbidden("Pages of another origin may not call this server."))
    try:
        actor = await sync_to_async(_authenticate)(request, slug)
        message = read_json(request)
    except DomainError as error:
        return with_challenge(error_response(error), request, slug)
    body = json.dumps(message, ensure_ascii=False).encode()
    match message:
        case {"method": "tools/call", "id": request_id}:
            key = cancelling.key_of(request, actor, request_id)
            return await _serve_call(request, actor, body, key)
        case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
            key = cancelling.key_of(request, actor, request_id)
            await sync_to_async(cancelling.cancel_awaited_call)(actor, key)
    return await _serve(request, actor, body)


async def _serve_call(request: HttpRequest, actor: Actor, body: bytes, key: str) -> HttpResponse:
    earlier = waiting_request.set(key)
    try:
        return await _serve(request, actor, body)
    except asyncio.CancelledError:
        if cancelling.cancels_by_hanging_up(request):
            cancelling.cancel_after_hanging_up(actor, key)
        raise
    finally:
        waiting_request.reset(earlier)


def _authenticate(request: HttpRequest, slug: str) -> Actor:
    token = token_from_header(request.headers.get("Authorization"))
    count_request(token)
    return actor_for_token(token, slug, Surface.MCP)


async def _serve(request: HttpRequest, actor: Actor, body: bytes) -> HttpResponse:
    """Pass the request to the SDK's ASGI handler, and collect what it sends into a response."""
    headers = {name.lower(): value for name, value in request.headers.items()}
    headers["content-length"] = str(len(body))
    scope = {
        "type": "http",
        "method": "POST",
        "path": request.path,
        "query_string": b"",
        "headers": [
            (name.encode(), value.encode(errors="replace")) for name, value in headers.items()
        ],
        "actor": actor,
        "wants_text": _wants_text(request, actor),
    }
    # A queue blocks once the body is read. Repeating the body would let the SDK spin for ever.
    inbox: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    inbox.put_nowait({"type": "http.request", "body": body})
    response = HttpResponse()

    async def send(message: MutableMapping[str, Any]) -> None:
        if message["type"] == "http.response.start":
            response.status_code = message["status"]
            for name, value in message["headers"]:
                response[name.decode()] = value.decode()
        else:
            response.write(message.get("body", b""))

    # `read_json` has applied our limit, and the SDK's own is lower.
    manager = StreamableHTTPSessionManager(
        _server, stateless=True, json_response=True, max_request_body_size=len(body)
    )
    async with manager.run():
        await manager.handle_request(scope, inbox.get, send)
    return response


def _wants_text(request: HttpRequest, actor: Actor) -> bool:
    """Return whether a model reads the results. A client that signed in by browser serves one."""
    is_host = actor.token is not None and actor.token.device.is_mcp_client
    return request.GET.get("results", "text" if is_host else "json") == "text"


async def _list_tools(
    context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    return types.ListToolsResult(tools=await sync_to_async(list_tools)(_caller(context)))


async def _call_tool(
    context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    try:
        return await sync_to_async(call_tool)(_caller(context), params.name, params.arguments or {})
    except (DomainError, DatabaseFailure) as error:
        if not (refusal := error if isinstance(error, DomainError) else as_outage(error)):
            raise
        body = error_body(refusal.code, refusal.message)
        return types.CallToolResult(content=[as_text(body)], is_error=True)


def _caller(context: ServerRequestContext[Any]) -> Caller:
    assert context.request is not None
    scope, meta = context.request.scope, dict(context.meta or {})
    session = meta.get(SESSION_KEY)
    return Caller(scope["actor"], scope["wants_text"], context.protocol_version, session)


_server: Server[Any] = Server(
    "recollect",
    version=__version__,
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
)
