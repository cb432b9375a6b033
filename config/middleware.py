"""What a server behind a proxy or a load balancer needs ahead of Django's own checks."""

import re
from pathlib import PurePosixPath

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import is_valid_path, resolve
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from brains.core.errors import DomainError, Forbidden, Invalid
from config.api.errors import error_response, ongoing_outage
from config.monitoring.requests import GetResponse

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'"
)

_NUMERIC_HOST = re.compile(r"([0-9.]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?")


class PortalMiddleware(MiddlewareMixin):
    """Domain errors as pages, protective headers, and a quick refusal during an outage."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path.startswith("/api/") and (outage := ongoing_outage()):
            return error_response(outage)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, DomainError):
            return None
        return _refuse_in_place(request, error) or render(
            request, "error.html", {"error": error}, status=error.status
        )

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if request.headers.get("HX-Request") and _leads_to_sign_in(response):
            # Otherwise an expired session would swap the sign-in page into a fragment.
            response = HttpResponseClientRefresh() if request.method == "GET" else _keep_the_form()
        if (
            response.status_code == 405
            and request.method == "GET"
            and (page := _page_above(request))
        ):
            # Reload and Back ask for the address that a form was posted to.
            response = redirect(page)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        patch_vary_headers(response, ["HX-Request"])
        return response


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.headers.get("HX-Request") and reason.startswith(("CSRF token", "CSRF cookie")):
        return _keep_the_form()
    error = Forbidden(
        f"The form was refused: {reason} Go back and reload it. If that does not help, check that "
        "RECOLLECT_PUBLIC_URL is the address in your browser."
    )
    return render(request, "error.html", {"error": error}, status=error.status)


def _refuse_in_place(request: HttpRequest, error: DomainError) -> HttpResponse | None:
    """Show a refused action or a bad filter on the page that it came from, if there is one."""
    is_bad_filter = isinstance(error, Invalid) and bool(request.GET)
    if request.method == "GET" and not is_bad_filter:
        return None
    if request.headers.get("HX-Request"):
        headers = {"HX-Reswap": "none", "HX-Push-Url": "false"}
        response = HttpResponse(error.message, "text/plain", error.status, headers=headers)
        return trigger_client_event(response, "refused", {"message": error.message})
    page = request.path if request.method == "GET" else request.headers.get("Referer")
    if not (page and url_has_allowed_host_and_scheme(page, request.get_host())):
        return None
    messages.error(request, error.message)
    return redirect(page)


def _page_above(request: HttpRequest) -> str | None:
    if request.path.startswith("/api/"):
        return None
    above = (f"{parent}/".replace("//", "/") for parent in PurePosixPath(request.path).parents)
    return next(filter(is_valid_path, above), None)


def _keep_the_form() -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "signedOut")


def _leads_to_sign_in(response: HttpResponseBase) -> bool:
    return response.get("Location", "").startswith("/accounts/login/")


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
