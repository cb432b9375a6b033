"""Turns errors into API responses, and recognises a database outage so as to answer 503."""

import sys
import threading
from typing import Any

import psycopg
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import TooManyFieldsSent
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views import defaults
from django.views.decorators.csrf import csrf_exempt
from rest_framework import exceptions

from brains.core import errors

_RETRY_SECONDS = 5
_PROBE_SECONDS = 2
# SQLSTATE classes: connection, resources such as the disk, shutdown, and input or output.
# 25006 is a read-only database, as during a failover.
_CANNOT_SERVE = ("08", "53", "57", "58", "25006")

_outage_suspected = threading.Event()


def handle_exception(error: Exception, context: dict[str, Any]) -> HttpResponse | None:
    """Give domain errors and DRF's own the one documented shape."""
    if isinstance(error, errors.DomainError):
        return error_response(error)
    if isinstance(error, TooManyFieldsSent):
        message = "The address has too many arguments. Send them with POST."
        return error_response(errors.Invalid(message))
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
    message = "There is no such route. /api/openapi.json lists them all."
    return error_response(errors.NotFound(message))


def error_body(code: str, message: str) -> dict[str, Any]:
    return {"error": {"code": code, "message": message}}


def error_response(error: errors.DomainError) -> HttpResponse:
    body = error_body(error.code, error.message)
    return JsonResponse(body, status=error.status, headers=_headers(error))


def response_for(path: str, error: errors.DomainError) -> HttpResponse:
    """Return JSON for the API and plain text otherwise, when no page can be rendered."""
    if path.startswith("/api/"):
        return error_response(error)
    text = "text/plain; charset=utf-8"
    return HttpResponse(error.message, text, status=error.status, headers=_headers(error))


def _headers(error: errors.DomainError) -> dict[str, str]:
    if isinstance(error, errors.RetryLater):
        return {"Retry-After": str(error.retry_after)}
    return {"WWW-Authenticate": "Bearer"} if isinstance(error, errors.Unauthenticated) else {}


def as_outage(error: BaseException | None) -> errors.Unavailable | None:
    """Return `Unavailable` if the error means that the database cannot serve, and remember it."""
    if not isinstance(error, OperationalError | InterfaceError | InternalError):
        return None
    state = getattr(error.__cause__, "sqlstate", None)
    if state and not state.startswith(_CANNOT_SERVE):
        return None
    _outage_suspected.set()
    return _unavailable()


def ongoing_outage() -> errors.Unavailable | None:
    """Return `Unavailable` if the database is still down after a failure.

    It connects directly, because the pool would wait for its whole timeout.
    """
    if not _outage_suspected.is_set():
        return None
    parameters = connection.get_connection_params()
    parameters["connect_timeout"] = _PROBE_SECONDS
    try:
        psycopg.connect(**parameters).close()
    except psycopg.OperationalError:
        return _unavailable()
    _outage_suspected.clear()
    if pool := getattr(connection, "pool", None):
        pool.check()  # Or requests would meet its dead connections, and pause after each.
    return None


def _unavailable() -> errors.Unavailable:
    message = "The server's database is unreachable, overloaded, full or read-only."
    return errors.Unavailable(message, retry_after=_RETRY_SECONDS)
