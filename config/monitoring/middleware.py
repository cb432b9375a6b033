"""Names a request by its route's pattern: the path itself may hold an invitation or a title."""

import json
from collections.abc import Callable
from contextlib import suppress

from django.http import HttpRequest, HttpResponseBase

from config.monitoring.tracing import current_trace
from config.registry import OPERATIONS

_NAMES = frozenset(operation.name for operation in OPERATIONS)

GetResponse = Callable[[HttpRequest], HttpResponseBase]


def name_request(get_response: GetResponse) -> GetResponse:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        if trace := current_trace.get():
            if match := request.resolver_match:
                trace.route = f"/{match.route.removeprefix('^')}"
                name = _asked_for(request, response, match.url_name, match.kwargs)
                trace.operation = name if name in _NAMES else None
            elif request.path.startswith("/static/"):
                trace.route = "/static/"
        return response

    return middleware


def _asked_for(
    request: HttpRequest, response: HttpResponseBase, view: str | None, parts: dict[str, str]
) -> str | None:
    if view == "mcp" and response.status_code == 200:  # So the body has passed its checks.
        with suppress(ValueError, LookupError, TypeError):
            return str(json.loads(request.body)["params"]["name"])
    return f"{parts.get('family')}.{parts.get('verb')}"
