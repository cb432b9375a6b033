"""Names a request by its route's pattern: the path itself may hold an invitation or a title."""

import json
from collections.abc import Callable
from contextlib import suppress

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponseBase

from config.monitoring.tracing import current_trace
from config.registry import OPERATIONS

_NAMES = frozenset(operation.name for operation in OPERATIONS)

GetResponse = Callable[[HttpRequest], HttpResponseBase]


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
