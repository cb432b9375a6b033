"""Carrying a ledger into restored data."""

from collections.abc import Sequence
from datetime import datetime

from django.contrib.auth.models import User
from django.utils import timezone

from brains import audit
from brains.erasure import lasting_key
from brains.models import Brain, Invitation, Token, Tombstone
from brains.sealing import CannotUnseal
from config.backups import endings
from config.backups.ledger import Ledger
from config.backups.rekeying import resealed
from memory.erasure.replaying import replay


def describes_this_data(ledger: Ledger) -> bool:
    return any(lasting_key(user) == ledger.first_user for user in User.objects.all())


def carry_erasures(ledgers: Sequence[Ledger], former_key: str) -> tuple[int, int]:
    """Store and replay the tombstones that the data lacks. Count those replayed, and unreadable.

    Those of other Brains are kept too, for the day when a backup that has them is restored.
    """
    brains = {lasting_key(brain): brain for brain in Brain.objects.all()}
    users = {lasting_key(user): user for user in User.objects.all()}
    known = set(Tombstone.objects.values_list("brain_key", "created_at"))
    later, unreadable = [], 0
    for entry in (entry for ledger in ledgers for entry in ledger.erasures):
        if (entry.brain_key, entry.created_at) in known or entry.kind not in Tombstone.Kind.values:
            continue
        known.add((entry.brain_key, entry.created_at))
        tombstone = Tombstone(
            **dict(entry), brain=brains.get(entry.brain_key), user=users.get(entry.user_key)
        )
        try:
            sealed = entry.sealed_prints and resealed(entry.sealed_prints, former_key)
        except CannotUnseal:
            # It is stored as it came, for a restore that has its key. Its ids are replayed now.
            tombstone.save()
            sealed, unreadable = "", unreadable + (tombstone.brain is not None)
        tombstone.sealed_prints = sealed
        if tombstone.pk is None:
            tombstone.save()
        later.append(tombstone)
    for tombstone in (each for each in later if each.brain):
        audit.record_by(None, f"erase.{tombstone.kind}", tombstone, repeated=True)
    replay(later)
    return sum(t.brain_key in brains for t in later), unreadable


def count_unknown_erasures(ledgers: Sequence[Ledger]) -> int:
    """Those of a kind that only a later release can repeat."""
    entries = (entry for ledger in ledgers for entry in ledger.erasures)
    return len(
        {(e.brain_key, e.created_at) for e in entries if e.kind not in Tombstone.Kind.values}
    )


def carry_revocations(ledgers: Sequence[Ledger]) -> tuple[int, int]:
    """The replaced database's ledger comes first. Count revoked tokens, and deactivated users."""
    now = timezone.now()
    tokens = [key for ledger in ledgers for key in ledger.revoked_tokens]
    revoked = Token.objects.filter(pk__in=tokens, revoked_at=None).update(revoked_at=now)
    closed = [key for ledger in ledgers for key in ledger.closed_invitations]
    still_open = Invitation.objects.filter(revoked_at=None, accepted_by=None)
    still_open.filter(pk__in=closed).update(revoked_at=now)
    inactive = {key for ledger in _latest(ledgers) for key in ledger.inactive_users}
    gone = [user for user in User.objects.filter(is_active=True) if lasting_key(user) in inactive]
    for user in gone:
        # A trigger ends the user's tokens and invitations.
        User.objects.filter(pk=user.pk).update(is_active=False)
        audit.record_by_server(None, "user.deactivate", user)
    return revoked, len(gone)


def carry_endings(ledgers: Sequence[Ledger], *, since: datetime) -> int:
    own = filter(describes_this_data, _latest(ledgers))
    return endings.repeat(each for ledger in own for each in ledger.endings if each.at > since)


def _latest(ledgers: Sequence[Ledger]) -> list[Ledger]:
    """Return those that count for what can be undone: the database's, and the newest file.

    The database cannot overrule the file, since it may itself have been restored without a ledger.
    """
    replaced, *files = ledgers
    return [replaced, *sorted(files, key=lambda ledger: ledger.created_at)[-1:]]
