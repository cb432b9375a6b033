"""Gives each request an id, a line in the log and a place in the metrics.

This wraps the whole application, so it also sees what is refused before Django. It writes once
the answer is sent, so that no caller waits for the log.

Names a request by its route's pattern: the path itself may hold an invitation or a title.
"""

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

_SANE_ID = re.compile(rb"[\w.:-]{1,128}")
_ADDRESS = re.compile(r"[0-9a-fA-F.:]{2,45}")  # A proxy may forward any text as one.
_CALLER_LEFT = 499  # As nginx has it.

logger = logging.getLogger(__name__)

_NAMES = frozenset(operation.name for operation in OPERATIONS)

GetResponse = Callable[[HttpRequest], HttpResponseBase]


def observed(application: Application) -> Application:
    async def observe(scope: Message, receive: Receive, send: Send) -> None:
        began, status, request_id = time.perf_counter(), None, _request_id(scope)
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


def _request_id(scope: Message) -> bytes:
    given = next((value for name, value in scope["headers"] if name == b"x-request-id"), b"")
    return given if _SANE_ID.fullmatch(given) else secrets.token_hex(8).encode()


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
    logger.log(
        logging.ERROR if status >= 500 else logging.INFO, "request", extra={"fields": fields}
    )


def name_request(get_response: GetResponse) -> GetResponse:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not (trace := current_trace.get()):
            return get_response(request)
        message = _mcp_message(request)
        response = get_response(request)
        if match := request.resolver_match:
            trace.route = f"/{match.route.removeprefix('^')}"
            name = f"{match.kwargs.get('family')}.{match.kwargs.get('verb')}"
            if message and response.status_code == 200:  # So it has passed the view's checks.
                with suppress(ValueError, LookupError, TypeError):
                    name = str(json.loads(message)["params"]["name"])
            trace.operation = name if name in _NAMES else None
        elif request.path.startswith("/static/"):
            trace.route = "/static/"
        return response

    return middleware


def _mcp_message(request: HttpRequest) -> bytes | None:
    """Taken ahead of the view, which uses up the stream."""
    if request.method == "POST" and request.path.endswith("/mcp/agent"):
        with suppress(RequestDataTooBig, ValueError):  # The view refuses it in its own words.
            return request.body
    return None
