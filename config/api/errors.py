import sys
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from brains.errors import DomainError, Invalid, NotFound, Passing, Unauthenticated
from config.api.outages import as_outage


def error_body(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_response(error: DomainError) -> HttpResponse:
    response = JsonResponse(error_body(error.code, error.message), status=error.status)
    return _with_headers(response, error)


def response_for(path: str, error: DomainError) -> HttpResponse:
    """For a refusal that comes before any view, or without the database that a page needs."""
    if path.startswith("/api/"):
        return error_response(error)
    response = HttpResponse(error.message, "text/plain; charset=utf-8", status=error.status)
    return _with_headers(response, error)


def _with_headers(response: HttpResponse, error: DomainError) -> HttpResponse:
    if isinstance(error, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, Passing):
        response["Retry-After"] = str(error.retry_after)
    return response


def handle_exception(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Give domain errors and DRF's own the one documented shape."""
    if isinstance(error, DomainError):
        return error_response(error)
    if isinstance(error, TooManyFieldsSent):
        return error_response(Invalid("The address has too many arguments. Send them with POST."))
    if not isinstance(error, exceptions.APIException):
        return None
    body = error_body(error.default_code, str(error.detail))
    response = JsonResponse(body, status=error.status_code)
    if isinstance(error, exceptions.Throttled):
        response["Retry-After"] = str(int(getattr(error, "wait", None) or 1))
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    if outage := as_outage(sys.exception()):
        return response_for(request.path, outage)
    if not request.path.startswith("/api/"):
        return defaults.server_error(request)
    body = error_body("server_error", "The server failed. Its log has the details.")
    return JsonResponse(body, status=500)


@csrf_exempt
@login_not_required
def unknown_route(request: HttpRequest) -> HttpResponse:
    return error_response(NotFound("There is no such route. /api/openapi.json lists them all."))
