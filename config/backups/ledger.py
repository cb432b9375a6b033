"""What a restore must not undo: erasures, and access that was ended. It holds no content.

Going back a version has an older release read a newer one's ledger. So a new field or kind of
erasure keeps the version, and readers pass over what they do not know.
"""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from brains.erasure import lasting_key
from brains.models import Invitation, Token, Tombstone
from config.backups.archive import open_to_read
from config.backups.endings import Ending, find_all
from config.launcher.errors import LaunchError

_FORMAT = "recollect-ledger"
_VERSION = 1

Key = Annotated[str, Field(pattern=r"^[0-9]+@[0-9]{8}T[0-9]{6}\.[0-9]{6}$", max_length=60)]


class Entry(BaseModel):
    """A tombstone."""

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


class Ledger(BaseModel):
    format: Literal["recollect-ledger"]
    version: Literal[1]
    created_at: AwareDatetime
    first_user: Key | None  # Tells which installation's it is.
    erasures: list[Entry]
    revoked_tokens: list[UUID]
    closed_invitations: list[UUID]
    inactive_users: list[Key]
    endings: list[Ending] = []


def current_ledger() -> Ledger:
    first = User.objects.order_by("pk").first()
    revoked = Token.objects.exclude(revoked_at=None)
    closed = Invitation.objects.exclude(Q(revoked_at=None) & Q(accepted_by=None))
    return Ledger(
        format="recollect-ledger",
        version=1,
        created_at=timezone.now(),
        first_user=lasting_key(first) if first else None,
        erasures=[Entry.model_validate(row) for row in Tombstone.objects.order_by("created_at")],
        revoked_tokens=list(revoked.values_list("pk", flat=True)),
        closed_invitations=list(closed.values_list("pk", flat=True)),
        inactive_users=[lasting_key(user) for user in User.objects.filter(is_active=False)],
        endings=find_all(),
    )


def as_text(ledger: Ledger) -> str:
    fields = ledger.model_dump(mode="json")
    return json.dumps({**fields, "sha256": _checksum(fields)}, indent=2) + "\n"


def read_ledger(path: Path) -> Ledger:
    def refusal(
        problem: str, remedy: str = "Use a file as `recollect ledger` wrote it"
    ) -> Exception:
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
