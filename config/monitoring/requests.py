"""Gives each request an id, a line in the log and a place in the metrics."""

import json
import logging
import re
import secrets
import time
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from http import HTTPMethod
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponseBase

from config.monitoring.logs import Trace, current_trace
from config.monitoring.metrics import count_request
from config.registry import OPERATIONS

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[..., Awaitable[None]]
GetResponse = Callable[[HttpRequest], HttpResponseBase]

_VALID_ID = re.compile(rb"[\w.:-]{1,128}")
_ADDRESS = re.compile(r"[0-9a-fA-F.:]{2,45}")  # A proxy may forward any text as one.
_CALLER_LEFT = 499  # As nginx has it.
_OPERATION_NAMES = frozenset(operation.name for operation in OPERATIONS)

logger = logging.getLogger(__name__)


def observed(application: Application) -> Application:
    """Wrap an ASGI application, so that even what is refused before Django is recorded.

    The line is written once the answer is sent, so that no caller waits for the log.
    """

    async def observe(scope: Message, receive: Receive, send: Send) -> None:
        began, status = time.perf_counter(), None
        given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
        request_id = given if _VALID_ID.fullmatch(given) else secrets.token_hex(8).encode()
        trace = Trace(request_id.decode())
        current_trace.set(trace)  # Each request has a task, and so a context, of its own.

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"X-Request-ID", request_id)]
            await send(message)

        try:
            await application(scope, receive, send_with_id)
        except Exception:
            status = status or 500
            raise
        finally:
            _record(scope, trace, status or _CALLER_LEFT, time.perf_counter() - began)

    return observe


def _record(scope: Message, trace: Trace, status: int, seconds: float) -> None:
    count_request(trace, status, seconds)
    address = (scope.get("client") or [""])[0]
    fields = {
        "method": scope["method"] if scope["method"] in HTTPMethod.__members__ else "other",
        "route": trace.route,
        "operation": trace.operation,
        "status": status,
        "duration_ms": round(seconds * 1000, 1),
        "client": address if _ADDRESS.fullmatch(address) else None,
    }
    level = logging.ERROR if status >= 500 else logging.INFO
    logger.log(level, "request", extra={"fields": fields})


def name_request(get_response: GetResponse) -> GetResponse:
    """Name the request's trace by its route's pattern. The path may hold a secret or a title."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (trace := current_trace.get()):
            return get_response(request)
        message, is_accepted = _mcp_message(request), False
        try:
            response = get_response(request)
            is_accepted = response.status_code == 200  # So a message has passed the view's checks.
            return response
        finally:  # Also if the caller has left.
            _name_trace(trace, request, message if is_accepted else None)

    return middleware


def _name_trace(trace: Trace, request: HttpRequest, mcp_message: bytes | None) -> None:
    if match := request.resolver_match:
        trace.route = f"/{match.route.removeprefix('^')}"
        name = f"{match.kwargs.get('family')}.{match.kwargs.get('verb')}"
        if mcp_message:
            with suppress(ValueError, LookupError, TypeError):
                name = str(json.loads(mcp_message)["params"]["name"])
        trace.operation = name if name in _OPERATION_NAMES else None
    elif request.path.startswith("/static/"):
        trace.route = "/static/"


def _mcp_message(request: HttpRequest) -> bytes | None:
    """Return the body of an MCP request. Call it ahead of the view, which uses up the stream."""
    if request.method == "POST" and request.path.endswith("/mcp/agent"):
        with suppress(RequestDataTooBig, ValueError):  # The view refuses it in its own words.
            return request.body
    return None
