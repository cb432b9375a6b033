from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from brains.errors import DomainError, Forbidden
from config.api.errors import error_response
from config.api.outages import ongoing_outage

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; base-uri 'none'; object-src 'none'; frame-ancestors 'none'"
)


class PortalMiddleware(MiddlewareMixin):
    """Domain errors as pages, protective headers, and a quick refusal during an outage."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        if request.path.startswith("/api/") and (outage := ongoing_outage()):
            return error_response(outage)
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, DomainError):
            return None
        return render(request, "error.html", {"error": error}, status=error.status)

    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        if request.headers.get("HX-Request") and _leads_to_sign_in(response):
            # Otherwise an expired session would swap the sign-in page into a fragment.
            response = HttpResponseClientRefresh() if request.method == "GET" else _keep_the_form()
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


def _keep_the_form() -> HttpResponse:
    return trigger_client_event(HttpResponse(status=204), "signedOut")


def _leads_to_sign_in(response: HttpResponseBase) -> bool:
    return response.get("Location", "").startswith("/accounts/login/")
