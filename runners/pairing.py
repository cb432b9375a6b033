"""Pairing by device code: a terminal asks for a token, and its user approves in the browser."""

import re
import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.throttling import AnonRateThrottle
from rest_framework.views import APIView

from brains import audit
from brains.access import actor_for_user, role_in
from brains.core.actors import Actor, Surface
from brains.core.database import Lock, advisory_lock
from brains.core.errors import NotFound
from brains.core.operation import parse
from brains.models import Token
from brains.schemas import CreateTokenInput
from brains.services.tokens import get_or_create_device, issue_token
from runners import schemas
from runners.models import Pairing

_LIFE = timedelta(minutes=10)
_POLL_SECONDS = 1
_PENDING = Q(state=Pairing.State.PENDING)
# No vowels, so that a code spells no word, and no letters that look like digits.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


class StartThrottle(AnonRateThrottle):
    """Counts in the database's cache, so the limit holds across web servers."""

    rate = "60/min"


class TokenlessView(APIView):
    authentication_classes = []
    permission_classes = [AllowAny]


class StartView(TokenlessView):
    throttle_classes = [StartThrottle]

    def post(self, request: Request) -> Response:
        started = start_pairing(parse(schemas.StartInput, request.data))
        return Response(started.model_dump(mode="json"))


class PollView(TokenlessView):
    def post(self, request: Request) -> Response:
        answer = poll_pairing(parse(schemas.PollInput, request.data))
        return Response(answer.model_dump(mode="json", exclude_none=True))


def start_pairing(payload: schemas.StartInput) -> schemas.StartOutput:
    now = timezone.now()
    Pairing.objects.filter(expires_at__lt=now).delete()
    device_code = secrets.token_urlsafe(32)
    pairing = Pairing.objects.create(
        device_code_digest=Token.digest_of(device_code),
        user_code=_format_code("".join(secrets.choice(_CODE_LETTERS) for _ in range(8))),
        device_name=payload.device_name,
        device_key=payload.device_key,
        kind=payload.kind,
        expires_at=now + _LIFE,
    )
    return schemas.StartOutput(
        device_code=device_code,
        user_code=pairing.user_code,
        verification_url=f"{settings.PUBLIC_URL}{reverse('pair')}?code={pairing.user_code}",
        interval=_POLL_SECONDS,
        expires_in=int(_LIFE.total_seconds()),
    )


def decide_pairing(actor: Actor, payload: schemas.DecideInput) -> schemas.DecideOutput:
    """Approve or deny a pairing. Only the first answer counts, and it may be repeated."""
    advisory_lock(Lock.PAIRING, _format_code(payload.code))
    state = Pairing.State.APPROVED if payload.approve else Pairing.State.DENIED
    answer = {"state": state, "user": actor.user, "brain": actor.brain}
    pairing = access_pairing(payload.code, _PENDING | Q(**answer))
    if pairing.state == Pairing.State.PENDING:
        Pairing.objects.filter(pk=pairing.pk).update(**answer)
        audit.record(actor, "pairing.decide", pairing, state=state)
    return schemas.DecideOutput(device_name=pairing.device_name)


@transaction.atomic
def poll_pairing(payload: schemas.PollInput) -> schemas.PollOutput:
    """Return a pairing's status. The token is issued only now, so it is never stored in clear."""
    live = Pairing.objects.select_for_update().filter(expires_at__gt=timezone.now())
    pairing = live.filter(device_code_digest=Token.digest_of(payload.device_code)).first()
    if pairing is None:
        return schemas.PollOutput(status="expired")
    user, brain = pairing.user, pairing.brain
    if user is None or brain is None:
        return schemas.PollOutput(status="pending")
    # The row stays until it expires, for the approver's browser, but no code opens it again.
    pairing.device_code_digest = secrets.token_hex(32)
    pairing.save(update_fields=["device_code_digest"])
    if pairing.state == Pairing.State.DENIED or role_in(user, brain) is None:
        return schemas.PollOutput(status="denied")
    kind = Token.Kind(pairing.kind)
    request = CreateTokenInput(
        name=pairing.device_name, kind=kind, reaches_personal_brain=kind != Token.Kind.RUNNER
    )
    actor = actor_for_user(user, brain.slug, Surface.SERVER)
    device = get_or_create_device(user, request.name, pairing.device_key)
    return schemas.PollOutput(
        status="approved",
        token=issue_token(actor, request, device).token,
        role=actor.role,
        brain=brain.slug,
        brain_name=brain.name,
        username=user.username,
    )


def access_pairing(code: str, condition: Q = _PENDING) -> Pairing:
    live = Pairing.objects.filter(user_code=_format_code(code), expires_at__gt=timezone.now())
    if pairing := live.filter(condition).first():
        return pairing
    raise NotFound(
        "That code is unknown, used or expired. Run `recollect connect` again for a new one."
    )


def _format_code(typed: str) -> str:
    letters = re.sub("[^A-Z]", "", typed.upper())
    return f"{letters[:4]}-{letters[4:]}"
