"""Finds or makes an account for each author in an export. None of them is given a role."""

from collections.abc import Mapping

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from brains import audit
from brains.core.errors import Invalid
from brains.models import Brain
from config.exports import records
from config.exports.reading import Export
from memory.access import is_shared_session
from memory.models import Source


class Authors:
    def __init__(self, export: Export, renamed: Mapping[str, str], *, owner: User | None) -> None:
        self.accounts: dict[str, User] = {}
        self._made: set[User] = set()
        for place, person in export.records(records.Person):
            # The one author of a personal Brain is its owner, whatever they were called.
            is_owner = owner and export.manifest.brain.is_personal
            username = renamed.get(person.username, str(owner) if is_owner else person.username)
            try:
                self.accounts[person.username] = _existing(username) or self._make(username)
            except ValidationError as error:
                raise place.error(
                    f"{username[:200]!r} cannot be a username here. {' '.join(error.messages)} "
                    "Choose another with --author."
                ) from None
        if unknown := renamed.keys() - self.accounts.keys():
            raise Invalid(f"--author: There is no {min(unknown)!r} in {records.Person.file}.")

    def report(self, brain: Brain) -> list[str]:
        return [
            f"Author {name!r}: {self._describe(user, brain)}."
            for name, user in self.accounts.items()
        ]

    def _describe(self, user: User, brain: Brain) -> str:
        if user in self._made:
            return f"a new account {user.username!r}, deactivated and without a password"
        account = f"the existing account {user.username!r}"
        sessions = brain.sources.filter(author=user, kind=Source.Kind.SESSION)
        private = sessions.filter(session__expired_at=None).exclude(is_shared_session()).count()
        return (
            f"{account}, which now owns their private sessions ({private})" if private else account
        )

    def _make(self, username: str) -> User:
        user = User(username=username, is_active=False)
        user.set_unusable_password()
        user.full_clean()
        user.save()
        audit.record_by_server(None, "user.create", user)
        self._made.add(user)
        return user


def _existing(username: str) -> User | None:
    """Return the account with a username, ignoring case as signing in does."""
    alike = User.objects.filter(username__iexact=username).order_by("pk")
    return alike.filter(username=username).first() or alike.first()
