"""The ledger: the erasures and revocations that a restore must not undo. It holds no content.

Going back a version has an older release read a newer one's ledger. So a new field or kind of
erasure keeps the version, and readers skip what they do not know.
"""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from brains import audit
from brains.core.crypto import CannotDecrypt
from brains.erasure.services import stable_key
from brains.models import Brain, Invitation, Token, Tombstone
from config.backups import revocations
from config.backups.archive import open_to_read
from config.installation.keys import resealed
from config.launcher.errors import LaunchError
from memory.erasure.services import replay

_FORMAT = "recollect-ledger"
_VERSION = 1
_USE_AS_WRITTEN = "Use a file as `recollect ledger` wrote it"

Key = Annotated[str, Field(pattern=r"^[0-9]+@[0-9]{8}T[0-9]{6}\.[0-9]{6}$", max_length=60)]


class Entry(BaseModel):
    """One erasure, with the fields of its tombstone."""

    model_config = ConfigDict(from_attributes=True)

    kind: str
    created_at: AwareDatetime
    brain_key: Key
    user_key: Key
    by_manager: bool
    erased_ids: list[UUID]
    sealed_prints: str = Field(pattern=r"^[A-Za-z0-9_=-]*$")
    counts: dict[str, int]
    spared_personal_claims: bool = False

    @property
    def identity(self) -> tuple[str, datetime]:
        return self.brain_key, self.created_at


class Ledger(BaseModel):
    format: Literal["recollect-ledger"]
    version: Literal[1]
    created_at: AwareDatetime
    first_user: Key | None  # Tells which installation's it is.
    erasures: list[Entry]
    revoked_tokens: list[UUID]
    closed_invitations: list[UUID]
    inactive_users: list[Key]
    endings: list[revocations.Revocation] = []


def current_ledger() -> Ledger:
    first = User.objects.order_by("pk").first()
    revoked = Token.objects.exclude(revoked_at=None)
    closed = Invitation.objects.exclude(Q(revoked_at=None) & Q(accepted_by=None))
    return Ledger(
        format="recollect-ledger",
        version=1,
        created_at=timezone.now(),
        first_user=stable_key(first) if first else None,
        erasures=[Entry.model_validate(row) for row in Tombstone.objects.order_by("created_at")],
        revoked_tokens=list(revoked.values_list("pk", flat=True)),
        closed_invitations=list(closed.values_list("pk", flat=True)),
        inactive_users=[stable_key(user) for user in User.objects.filter(is_active=False)],
        endings=revocations.find_all(),
    )


def as_text(ledger: Ledger) -> str:
    fields = ledger.model_dump(mode="json")
    return json.dumps({**fields, "sha256": _checksum(fields)}, indent=2) + "\n"


def read_ledger(path: Path) -> Ledger:
    def refusal(problem: str, remedy: str = _USE_AS_WRITTEN) -> LaunchError:
        return LaunchError(f"{path} {problem}. Nothing was changed. {remedy}.")

    try:
        with open_to_read(path) as file:
            fields = json.load(file)
    except (ValueError, RecursionError):
        raise refusal("is not JSON, or is cut short") from None
    if not isinstance(fields, dict) or fields.get("format") != _FORMAT:
        raise refusal("is not a ledger")
    if isinstance(version := fields.get("version"), int) and version > _VERSION:
        problem = f"has ledger format {version}, and this Recollect reads up to {_VERSION}"
        raise refusal(problem, "Upgrade Recollect")
    try:
        ledger = Ledger.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        raise refusal(f"is damaged at {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    # One wrong digit in an id would bring back what was erased, and nobody would know.
    if fields.pop("sha256", None) != _checksum(fields):
        raise refusal("has been altered: its checksum does not match")
    return ledger


def _checksum(fields: dict[str, object]) -> str:
    canonical = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def describes_this_data(ledger: Ledger) -> bool:
    """Return whether a ledger comes from the installation whose data is in the database."""
    return any(stable_key(user) == ledger.first_user for user in User.objects.all())


def apply_erasures(ledgers: Sequence[Ledger], former_key: str) -> tuple[int, int]:
    """Store and replay the tombstones that the data lacks.

    Return how many were replayed, and how many no key opens. Those of other Brains are stored
    too, for the day when a backup that has them is restored.
    """
    brains = {stable_key(brain): brain for brain in Brain.objects.all()}
    users = {stable_key(user): user for user in User.objects.all()}
    known = set(Tombstone.objects.values_list("brain_key", "created_at"))
    later, unreadable = [], 0
    for entry in (entry for ledger in ledgers for entry in ledger.erasures):
        if entry.identity in known or entry.kind not in Tombstone.Kind.values:
            continue
        known.add(entry.identity)
        tombstone = Tombstone(
            **dict(entry), brain=brains.get(entry.brain_key), user=users.get(entry.user_key)
        )
        try:
            sealed = entry.sealed_prints and resealed(entry.sealed_prints, former_key)
        except CannotDecrypt:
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
