"""Restoring, in one transaction: nobody sees the backup's data until it is erased from again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.core.cache import cache
from django.db import Error, transaction
from django_q.models import OrmQ

from brains.actors import Surface
from brains.managers import unmanaged_brains
from brains.models import AuditEvent, BrowserSession
from brains.sealing import CannotUnseal
from config.backups import carrying, loading, schema, tables
from config.backups.archive import Backup
from config.backups.errors import cause_of
from config.backups.ledger import Ledger, current_ledger
from config.backups.rekeying import reseal_secrets, resealed
from config.backups.right_of_way import right_of_way
from config.installation.keys import adopt_secret_key, check_secret_key
from config.launcher.errors import LaunchError
from runners.models import Pairing
from tools.calls import lifecycle
from tools.models import Call, State

_NO_LEDGER = (
    "There was neither a database of this installation to replace nor a ledger. Whatever was "
    "erased or withdrawn after the backup is back, and so is any access that was taken away. "
    "Restore again with --ledger FILE, or repeat those steps."
)


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def check(backup: Backup, ledgers: Mapping[Path, Ledger]) -> None:
    """Refuse whatever can be refused before the server is held up."""
    if unknown := schema.unknown_among(backup.manifest.migrations):
        raise LaunchError(
            f"{backup.path} is newer than this Recollect: it has had the migration {unknown[0]}. "
            f"Nothing was changed. Upgrade to Recollect {backup.manifest.recollect_version}."
        )
    schema.refuse_newer_database()
    backup.verify()
    for path, ledger in ledgers.items():
        later = [e for e in ledger.erasures if e.created_at > backup.manifest.created_at]
        try:
            for sealed in filter(None, (entry.sealed_prints for entry in later)):
                resealed(sealed, backup.manifest.secret_key)
        except CannotUnseal:
            raise LaunchError(
                f"{path} was written under a secret key that is neither the backup's nor this "
                "installation's. Nothing was changed. Restore into an empty data folder or "
                "database, with RECOLLECT_SECRET_KEY set to the key of the server that wrote it."
            ) from None


def restore(backup: Backup, ledgers: Mapping[Path, Ledger]) -> Outcome:
    try:
        with schema.schema_lock(), right_of_way(), transaction.atomic():
            return _restore(backup, ledgers)
    except Error as error:
        raise LaunchError(
            f"The restore failed: {cause_of(error)}. Nothing was changed. Mend that, and run it "
            "again, or restore into an empty data folder or database."
        ) from error


def _restore(backup: Backup, ledgers: Mapping[Path, Ledger]) -> Outcome:
    schema.refuse_newer_database()
    schema.allow_bulk_work()
    if present := schema.own_tables():
        # From here on no erasure can be acknowledged, and then be missing from the ledger.
        tables.lock(present)
    schema.apply_migrations()
    # Or else the secrets would be sealed under a key that the other machines lack.
    check_secret_key()
    replaced = current_ledger()

    outcome = Outcome(warnings=loading.replace_tables(backup))
    _adopt_secrets(backup.manifest.secret_key, outcome)
    _end_what_was_under_way(outcome)
    for path, ledger in ledgers.items():
        if not carrying.describes_this_data(ledger):
            raise LaunchError(
                f"{path} is the ledger of another installation than the backup's. "
                "Nothing was changed. Name the right one, or none."
            )
    _carry_over([replaced, *ledgers.values()], backup, outcome)
    AuditEvent.objects.create(
        surface=Surface.SERVER,
        action="backup.restore",
        target="installation",
        details={"backup_at": int(backup.manifest.created_at.timestamp())},
    )
    return outcome


def _adopt_secrets(former_key: str, outcome: Outcome) -> None:
    adopt_secret_key()
    if former_key != settings.SECRET_KEY:
        # Jobs are signed with the key. Work is marked on its own rows, so a sweep queues it again.
        OrmQ.objects.all().delete()
        outcome.notes.append(
            "The backup has another secret key. Its secrets are now stored under this "
            "installation's key, which stays as it is."
        )
    if unreadable := reseal_secrets(former_key):
        kinds = ", ".join(f"{kind} ({count})" for kind, count in unreadable.items())
        outcome.warnings.append(
            f"The backup's own key does not open some of its secrets: {kinds}. Enter them again "
            "in admin. For an authenticator, run `recollect manage reset_two_factor USER`."
        )


def _end_what_was_under_way(outcome: Outcome) -> None:
    # Each of these may have been ended, or used up, since.
    BrowserSession.objects.all().delete()
    Pairing.objects.all().delete()
    cache.clear()
    calls = list(Call.objects.filter(state__in=Call.OPEN))
    for call in calls:
        message = "It was restored from a backup, and may have run since that was made."
        lifecycle.end(call, State.UNKNOWN, message)
    if calls:
        outcome.notes.append(f"Unfinished tool calls, now `unknown` and never sent: {len(calls)}.")


def _carry_over(ledgers: Sequence[Ledger], backup: Backup, outcome: Outcome) -> None:
    erased, unreadable = carrying.carry_erasures(ledgers, backup.manifest.secret_key)
    tokens, users = carrying.carry_revocations(ledgers)
    unmanaged = set(unmanaged_brains())
    ended = carrying.carry_endings(ledgers, since=backup.manifest.created_at)
    for brain in set(unmanaged_brains()) - unmanaged:
        outcome.warnings.append(f"The Brain {brain.slug} has no manager now. Appoint one in admin.")
    if unreadable:
        outcome.warnings.append(
            "Erasures that were recorded under a lost secret key, so that the text which they "
            f"blotted out is back: {unreadable}. Erase that text again."
        )
    if unknown := carrying.count_unknown_erasures(ledgers):
        outcome.warnings.append(
            f"Erasures of a kind that only a newer Recollect can repeat: {unknown}. What they "
            "erased may be back. Erase it again, and keep the ledger."
        )
    known_until = [each.created_at for each in ledgers if carrying.describes_this_data(each)]
    if not known_until:
        outcome.warnings.append(_NO_LEDGER)
        return
    outcome.notes.append(
        f"Carried over from after the backup: erasures {erased}, revoked tokens {tokens}, "
        f"deactivated users {users}, and roles, rights, sharing or claims taken away {ended}."
    )
    if not carrying.describes_this_data(ledgers[0]):
        outcome.warnings.append(
            f"The ledger is from {max(known_until):%Y-%m-%d %H:%M} UTC. Whatever was erased or "
            "revoked after both that and the backup is back."
        )
