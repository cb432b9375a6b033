"""Django middleware: request priority, life behind a proxy, and the portal's error pages."""

import re
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.template.response import SimpleTemplateResponse
from django.urls import is_valid_path, resolve
from django.utils.cache import patch_vary_headers
from django.utils.decorators import async_only_middleware
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.defaults import page_not_found
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from brains.core.errors import DomainError, Forbidden, Invalid
from config.api.errors import error_response, ongoing_outage
from config.api.priority import RequestQueue
from config.monitoring.requests import GetResponse

AsyncGetResponse = Callable[[HttpRequest], Awaitable[HttpResponseBase]]

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'"
)

_NUMERIC_HOST = re.compile(r"([0-9.]+|\[[0-9a-fA-F:.]+\])(:[0-9]+)?")


@async_only_middleware
def prioritise(get_response: AsyncGetResponse) -> AsyncGetResponse:
    """Have the plugin's requests wait their turn, before they take a thread.

    Here, unlike around the ASGI application, the body has arrived and a caller that hangs up
    leaves the queue.
    """
    queue = RequestQueue()

    async def middleware(request: HttpRequest) -> HttpResponseBase:
        async with queue.turn_for(request):
            return await get_response(request)

    return middleware


def behind_proxy(get_response: GetResponse) -> GetResponse:
    """Answer probes ahead of Django's host check, and explain a proxy that is not trusted."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if _is_probe(request):
            request.resolver_match = match = resolve(request.path_info)
            response: HttpResponseBase = match.func(request)
            return response
        response = get_response(request)
        return _untrusted_proxy(request) if _would_loop(request, response) else response

    return middleware


def _is_probe(request: HttpRequest) -> bool:
    """Return whether a request asks one machine, by its own address, for its health or metrics.

    That address is not among the allowed hosts. Skipping the check is safe: a page of another
    site can send neither a numeric host nor the token for metrics.
    """
    if request.path_info == "/healthz":
        return bool(_NUMERIC_HOST.fullmatch(request.META.get("HTTP_HOST", "")))
    return request.path_info == "/metrics"


def _would_loop(request: HttpRequest, response: HttpResponseBase) -> bool:
    """Return whether the response redirects a browser that already uses HTTPS to HTTPS."""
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


def api(get_response: GetResponse) -> GetResponse:
    """Refuse API calls quickly during an outage, and send REST calls straight to their view.

    They have no use for the browser's middleware below, where each hook costs a change of thread.
    """

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if not request.path_info.startswith("/api/"):
            return get_response(request)
        if outage := ongoing_outage():
            return error_response(outage)
        match = resolve(request.path_info)
        if match.url_name != "operation":
            return get_response(request)
        request.get_host()  # It refuses a host that is not allowed.
        request.resolver_match = match
        response: HttpResponse = match.func(request, **match.kwargs)
        if isinstance(response, SimpleTemplateResponse):
            response.render()
        response["Content-Length"] = len(response.content)
        response["Content-Security-Policy"] = CONTENT_SECURITY_POLICY
        return response

    return middleware


class PortalMiddleware:
    """Shows errors as pages, and adds protective headers.

    It also keeps the 404 page in the request's thread. Under ASGI, Django would render it in a
    shared one, which never gives back the pooled connection that the page uses.
    """

    def __init__(self, get_response: GetResponse) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self._respond(request)
        is_get, leads_to = request.method == "GET", response.get("Location", "")
        if request.headers.get("HX-Request") and leads_to.startswith("/accounts/login/"):
            # Otherwise an expired session would swap the sign-in page into a fragment.
            response = HttpResponseClientRefresh() if is_get else _keep_the_form()
        if response.status_code == 405 and is_get and (page := _page_above(request)):
            # Reload and Back ask for the address that a form was posted to.
            response = redirect(page)
        response.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        patch_vary_headers(response, ["HX-Request"])
        return response

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        if not is_valid_path(request.path_info):
            return page_not_found(request, Http404())
        return self._get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Http404):
            return page_not_found(request, error)
        if not isinstance(error, DomainError):
            return None
        return _refuse_in_place(request, error) or _error_page(request, error)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.headers.get("HX-Request") and reason.startswith(("CSRF token", "CSRF cookie")):
        return _keep_the_form()
    error = Forbidden(
        f"The form was refused: {reason} Go back and reload it. If that does not help, check that "
        "RECOLLECT_PUBLIC_URL is the address in your browser."
    )
    return _error_page(request, error)


def _error_page(request: HttpRequest, error: DomainError) -> HttpResponse:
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
    """Return the nearest parent of the request's path that is a page."""
    if request.path.startswith("/api/"):
        return None
    above = (f"{parent}/".replace("//", "/") for parent in PurePosixPath(request.path).parents)
    return next(filter(is_valid_path, above), None)


def _keep_the_form() -> HttpResponse:
    """Tell the page that its user is signed out, and leave what they typed in place."""
    return trigger_client_event(HttpResponse(status=204), "signedOut")
