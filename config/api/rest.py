"""The REST API: one DRF view that serves every operation."""

from functools import cached_property
from typing import Any, cast

from rest_framework.exceptions import MethodNotAllowed
from rest_framework.permissions import IsAuthenticated
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import BaseThrottle
from rest_framework.views import APIView

from brains.access import actor_for_token
from brains.core.actors import Actor, Surface
from brains.core.errors import NotFound
from brains.core.operation import Operation, invoke
from brains.models import Token
from config.api.authentication import count_request
from config.registry import offered_on

_OPERATIONS = offered_on(Surface.REST)


class TokenThrottle(BaseThrottle):
    def allow_request(self, request: Request, view: APIView) -> bool:
        count_request(cast(Token, request.auth))  # It raises, so that REST and MCP refuse alike.
        return True


class HasRight(IsAuthenticated):
    """Requires a role in the Brain (404) that has the operation's right (403).

    It is an object permission because DRF checks those after throttling, so refusals count too.
    """

    def has_object_permission(self, request: Request, view: Any, obj: Operation[Any, Any]) -> bool:
        view.actor.require(obj.right)
        return True


class OperationView(APIView):
    """Serves every operation, at /api/brains/<slug>/<family>/<verb>."""

    permission_classes = [HasRight]
    throttle_classes = [TokenThrottle]

    @cached_property
    def actor(self) -> Actor:
        return actor_for_token(cast(Token, self.request.auth), self.kwargs["slug"], Surface.REST)

    def post(self, request: Request, slug: str, family: str, verb: str) -> Response:
        return self._run(_find(family, verb), request.data)

    def get(self, request: Request, slug: str, family: str, verb: str) -> Response:
        operation = _find(family, verb)
        if not operation.reads_only:
            raise MethodNotAllowed("GET", f"{operation.name} changes data. Send it with POST.")
        lists = operation.input.list_fields()
        arguments = {
            name: values if name in lists else values[-1]
            for name, values in request.query_params.lists()
        }
        return self._run(operation, arguments)

    def _run(self, operation: Operation[Any, Any], arguments: Any) -> Response:
        self.check_object_permissions(self.request, operation)
        return Response(invoke(operation, self.actor, arguments).model_dump(mode="json"))


def _find(family: str, verb: str) -> Operation[Any, Any]:
    if (name := f"{family}.{verb}") not in _OPERATIONS:
        raise NotFound(f"There is no operation {name}. /api/openapi.json lists them all.")
    return _OPERATIONS[name]
