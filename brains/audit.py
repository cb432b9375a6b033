from collections.abc import Mapping
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Model

from brains.core.actors import Actor, Surface
from brains.models import AuditEvent, Brain

Detail = str | int | bool | UUID | None


def record(actor: Actor, action: str, target: Model, **details: Detail) -> None:
    """Log an action. Details are ids, counts and fixed words: the log can never be erased."""
    AuditEvent.objects.create(
        brain_id=_brain_of(target) or actor.brain.pk,
        user=actor.user,
        token_id=actor.token.pk if actor.token else None,
        surface=actor.surface,
        action=action,
        target=_name(target),
        details=_plain(details),
    )


def record_in_admin(user: User, action: str, target: Model, /, **details: Detail) -> None:
    """For configuration, some of which belongs to no Brain."""
    AuditEvent.objects.create(
        brain_id=_brain_of(target),
        user=user,
        surface=Surface.PORTAL,
        action=action,
        target=_name(target),
        details=_plain(details),
    )


def record_by_server(brain_id: int | None, action: str, target: Model, **details: Detail) -> None:
    AuditEvent.objects.create(
        brain_id=brain_id,
        surface=Surface.SERVER,
        action=action,
        target=_name(target),
        details=_plain(details),
    )


def record_by(user: User | None, action: str, target: Model, /, **details: Detail) -> None:
    """For what follows from an administrator's change, or else from the server's own."""
    if user:
        record_in_admin(user, action, target, **details)
    else:
        record_by_server(_brain_of(target), action, target, **details)


def changes(before: Mapping[str, object], after: Mapping[str, object]) -> dict[str, Detail]:
    """Return "from → to" for each value that differs. Pass no text that a user wrote."""
    return {
        name: f"{_in_words(before.get(name))} → {_in_words(value)}"
        for name, value in after.items()
        if value != before.get(name)
    }


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, list):
        return ", ".join(map(_in_words, value)) or "none"
    return "none" if value in (None, "") else str(value)


def _brain_of(target: Model) -> int | None:
    """An action on a personal claim belongs in the personal Brain's log, wherever it began."""
    return target.pk if isinstance(target, Brain) else getattr(target, "brain_id", None)


def _name(target: Model) -> str:
    return f"{target._meta.model_name}:{target.pk}"


def _plain(details: dict[str, Detail]) -> dict[str, Detail]:
    return {key: str(value) if isinstance(value, UUID) else value for key, value in details.items()}
