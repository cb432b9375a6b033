"""An audit event in words, with names in place of the ids of users and teams."""

from django.contrib.auth.models import Group, User

from brains.models import AuditEvent

_NAMED = {"user": "user", "group": "team"}


class Summaries:
    """Reads the names once, however many events hold them."""

    def __init__(self) -> None:
        self._names = {
            "user": dict(User.objects.values_list("pk", "username")),
            "group": dict(Group.objects.values_list("pk", "name")),
        }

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
        return f"{_NAMED[name]} {self._names[name].get(value, f'{value} (deleted)')}"
