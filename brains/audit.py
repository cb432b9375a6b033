"""Writing the audit log. It cannot be erased, so details are ids, counts and fixed words."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Model

from brains.core.actors import Actor, Surface
from brains.core.rows import insert_rows
from brains.models import AuditEvent, Brain

Detail = str | int | bool | UUID | None


def record(actor: Actor, action: str, target: Model, **details: Detail) -> None:
    brain_id, token_id = _brain_of(target) or actor.brain.pk, actor.token and actor.token.pk
    _log(brain_id, actor.surface, action, target, details, user=actor.user, token_id=token_id)


def record_in_admin(user: User, action: str, target: Model, /, **details: Detail) -> None:
    """Log a user's change to configuration or to an account, which may belong to no Brain."""
    record_by(user, action, target, **details)


def record_by_server(brain_id: int | None, action: str, target: Model, **details: Detail) -> None:
    _log(brain_id, Surface.SERVER, action, target, details)


def record_by(user: User | None, action: str, target: Model, /, **details: Detail) -> None:
    """Log an action as the user's, or as the server's if there is no user."""
    surface = Surface.PORTAL if user else Surface.SERVER
    _log(_brain_of(target), surface, action, target, details, user=user)


def changes(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, Detail]:
    """Return "from → to" for each value that differs. Pass no text that a user wrote."""
    return {
        name: f"{_in_words(before.get(name))} → {_in_words(value)}"
        for name, value in after.items()
        if value != before.get(name)
    }


def _log(
    brain_id: int | None, surface: Surface, action: str, target: Model, details: object, **by: Any
) -> None:
    event = AuditEvent(
        brain_id=brain_id,
        surface=surface,
        action=action,
        target=f"{target._meta.model_name}:{target.pk}",
        details=details,
        **by,
    )
    insert_rows(AuditEvent, [event])


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value)) or "none"
    return "none" if value in (None, "") else str(value)


def _brain_of(target: Model) -> int | None:
    """Return the target's own Brain, so that a personal claim's events go to its owner's log."""
    return target.pk if isinstance(target, Brain) else getattr(target, "brain_id", None)
