from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from brains.errors import DomainError, NotFound, Throttled, Unauthenticated


def error_body(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_response(error: DomainError) -> JsonResponse:
    response = JsonResponse(error_body(error.code, error.message), status=error.status)
    if isinstance(error, Unauthenticated):
        response["WWW-Authenticate"] = "Bearer"
    if isinstance(error, Throttled):
        response["Retry-After"] = str(error.retry_after)
    return response


def handle_exception(error: Exception, context: dict[str, Any]) -> JsonResponse | None:
    """Give domain errors and DRF's own the one documented shape."""
    if isinstance(error, DomainError):
        return error_response(error)
    if not isinstance(error, exceptions.APIException):
        return None
    body = error_body(error.default_code, str(error.detail))
    response = JsonResponse(body, status=error.status_code)
    if isinstance(error, exceptions.Throttled):
        response["Retry-After"] = str(int(getattr(error, "wait", None) or 1))
    return response


def server_error(request: HttpRequest) -> HttpResponse:
    if not request.path.startswith("/api/"):
        return defaults.server_error(request)
    body = error_body("server_error", "The server failed. Its log has the details.")
    return JsonResponse(body, status=500)


@csrf_exempt
@login_not_required
def unknown_route(request: HttpRequest) -> JsonResponse:
    return error_response(NotFound("There is no such route. /api/openapi.json lists them all."))
