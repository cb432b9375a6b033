"""An audit event in words, with names in place of the ids of users and teams."""

from django.contrib.auth.models import Group, User

from brains.models import AuditEvent

_NAMED = {"user": ("user", User), "group": ("team", Group)}


class Summaries:
    """Looks each name up once, however many events hold it."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, int], str] = {}

    def of(self, event: AuditEvent) -> str:
        kind, _, key = event.target.partition(":")
        about = [(kind, int(key))] if kind in _NAMED and key.isdecimal() else []
        parts = [*about, *sorted(event.details.items(), key=lambda pair: pair[0] not in _NAMED)]
        return " · ".join(
            self._describe(name, value)
            for name, value in parts
            if value not in (None, "") and (name, value) != ("self_granted", False)
        )

    def _describe(self, name: str, value: object) -> str:
        if name not in _NAMED or type(value) is not int:
            words = {True: "yes", False: "no"}[value] if isinstance(value, bool) else value
            return f"{name.replace('_', ' ')} {words}"
        if (name, value) not in self._names:
            label, model = _NAMED[name]
            found = model._default_manager.filter(pk=value).first()
            self._names[name, value] = f"{label} {found or f'{value} (deleted)'}"
        return self._names[name, value]
