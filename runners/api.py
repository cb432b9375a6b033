"""The two routes that a device calls before it has a token."""

from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import AnonRateThrottle
from rest_framework.views import APIView

from brains.operation import parse
from runners import pairing, schemas


class StartThrottle(AnonRateThrottle):
    rate = "60/min"


class TokenlessView(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]


class StartView(TokenlessView):
    throttle_classes = [StartThrottle]

    def post(self, request: Request) -> Response:
        started = pairing.start_pairing(parse(schemas.StartInput, request.data))
        return Response(started.model_dump(mode="json"))


class PollView(TokenlessView):
    def post(self, request: Request) -> Response:
        answer = pairing.poll_pairing(parse(schemas.PollInput, request.data))
        return Response(answer.model_dump(mode="json", exclude_none=True))
