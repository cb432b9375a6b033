from typing import Any, cast

from rest_framework.exceptions import MethodNotAllowed
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from brains.access import actor_for_token
from brains.core.actors import Surface
from brains.core.errors import NotFound
from brains.core.operation import Operation, invoke
from brains.models import Token
from config.registry import offered_on

_OPERATIONS = offered_on(Surface.REST)


class OperationView(APIView):
    """Serves every operation, at /api/brains/<slug>/<family>/<verb>."""

    def post(self, request: Request, slug: str, family: str, verb: str) -> Response:
        return _answer(request, slug, _find(family, verb), request.data)

    def get(self, request: Request, slug: str, family: str, verb: str) -> Response:
        operation = _find(family, verb)
        if not operation.reads_only:
            raise MethodNotAllowed("GET", f"{operation.name} changes data. Send it with POST.")
        lists = operation.input.list_fields()
        arguments = {
            name: values if name in lists else values[-1]
            for name, values in request.query_params.lists()
        }
        return _answer(request, slug, operation, arguments)


def _find(family: str, verb: str) -> Operation[Any, Any]:
    try:
        return _OPERATIONS[f"{family}.{verb}"]
    except KeyError:
        raise NotFound(
            f"There is no operation {family}.{verb}. /api/openapi.json lists them all."
        ) from None


def _answer(
    request: Request, slug: str, operation: Operation[Any, Any], arguments: Any
) -> Response:
    actor = actor_for_token(cast(Token, request.auth), slug, Surface.REST)
    return Response(invoke(operation, actor, arguments).model_dump(mode="json"))
