"""Issuing, renewing and revoking tokens."""

import secrets
from datetime import timedelta
from itertools import count
from typing import Any

from django.contrib.auth.models import User
from django.utils import timezone

from brains import audit, schemas
from brains.access import access_token
from brains.core.actors import Actor
from brains.core.errors import Forbidden
from brains.core.schemas import Input
from brains.models import Device, Token

# The prefix lets redaction, ours and other scanners', recognise a leaked token.
_PREFIX = "rcl_"
_SHORT_LIFE = timedelta(hours=12)


def create_token(actor: Actor, payload: schemas.CreateTokenInput) -> schemas.NewTokenOutput:
    return issue_token(actor, payload, actor.user.devices.create(name=payload.name))


def get_or_create_device(user: User, name: str, key: str = "") -> Device:
    """Return a new device, or the same one if it pairs again: it keeps its claims and runner."""
    if key and (known := user.devices.filter(key=key).first()):
        return known
    # It may have paired before it had a key.
    device = user.devices.filter(name=name, key="").first() or Device(user=user)
    device.name = device.name or unused_device_name(user, name)
    device.key = key
    device.save()
    return device


def unused_device_name(user: User, name: str) -> str:
    """Return the name, with a number if one of the user's devices already has it."""
    taken = set(user.devices.values_list("name", flat=True))
    names = (f"{name[:90]} ({number})" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def issue_token(
    actor: Actor, payload: schemas.CreateTokenInput, device: Device
) -> schemas.NewTokenOutput:
    token, secret = _create(
        user=actor.user,
        device=device,
        brain=actor.brain,
        kind=payload.kind,
        read_only=payload.read_only,
        reaches_personal_brain=payload.reaches_personal_brain or actor.brain.is_personal,
    )
    audit.record(actor, "token.create", token, kind=token.kind, device=token.device_id)
    return schemas.NewTokenOutput(id=token.pk, token=secret)


def renew_token(actor: Actor, payload: Input) -> schemas.RenewedTokenOutput:
    """Trade a lasting token for a short-lived agent token that hooks may keep in a file."""
    lasting = actor.token
    if lasting is None or lasting.parent_id:
        raise Forbidden("A short-lived token cannot renew itself. Use the lasting one.")
    return issue_renewal(lasting, _SHORT_LIFE)


def issue_renewal(lasting: Token, life: timedelta) -> schemas.RenewedTokenOutput:
    """Issue a short-lived agent token with a lasting token's bounds, which ends when that does."""
    now = timezone.now()
    lasting.renewals.filter(expires_at__lt=now).delete()
    _, secret = _create(
        user=lasting.user,
        parent=lasting,
        device=lasting.device,
        brain=lasting.brain,
        kind=Token.Kind.AGENT,
        read_only=lasting.read_only,
        reaches_personal_brain=lasting.reaches_personal_brain,
        expires_at=now + life,
    )
    return schemas.RenewedTokenOutput(
        token=secret, expires_at=now + life, expires_in=int(life.total_seconds())
    )


def revoke_token(actor: Actor, payload: schemas.RevokeTokenInput) -> schemas.TokenOutput:
    return _revoke(actor, access_token(actor, payload.id))


def surrender_token(actor: Actor, payload: Input) -> schemas.TokenOutput:
    assert actor.token is not None
    return _revoke(actor, actor.token)


def _revoke(actor: Actor, token: Token) -> schemas.TokenOutput:
    if token.revoked_at is None:
        token.revoked_at = timezone.now()
        token.save(update_fields=["revoked_at"])
        audit.record(actor, "token.revoke", token)
    return schemas.TokenOutput.model_validate(token)


def _create(**fields: Any) -> tuple[Token, str]:
    secret = _PREFIX + secrets.token_urlsafe(32)
    token = Token.objects.create(digest=Token.digest_of(secret), **fields)
    return token, secret
