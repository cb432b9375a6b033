"""What a server behind a proxy or a load balancer needs ahead of Django's own checks."""

import re

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import resolve

from config.monitoring.middleware import GetResponse

_NUMERIC_HOST = re.compile(r"([0-9.]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?")


def behind_proxy(get_response: GetResponse) -> GetResponse:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        if _is_probe(request):
            request.resolver_match = match = resolve(request.path_info)
            response: HttpResponseBase = match.func(request)
            return response
        response = get_response(request)
        return _untrusted_proxy(request) if _would_loop(request, response) else response

    return middleware


def _is_probe(request: HttpRequest) -> bool:
    """These ask one machine by its own address, which is not among the allowed names.

    A page of another site cannot send a numeric name, nor the token for metrics.
    """
    if request.path_info == "/healthz":
        return bool(_NUMERIC_HOST.fullmatch(request.META.get("HTTP_HOST", "")))
    return request.path_info == "/metrics"


def _would_loop(request: HttpRequest, response: HttpResponseBase) -> bool:
    """Whether this sends a browser that already uses HTTPS to HTTPS."""
    return (
        response.status_code == 301
        and settings.SECURE_SSL_REDIRECT
        and not request.is_secure()
        and request.headers.get("X-Forwarded-Proto") == "https"
    )


def _untrusted_proxy(request: HttpRequest) -> HttpResponse:
    return HttpResponse(
        f"This request came through a proxy at {request.META.get('REMOTE_ADDR')}, which the server "
        "does not trust. Its operator must add that address to RECOLLECT_TRUSTED_PROXIES.\n",
        content_type="text/plain",
        status=400,
    )
