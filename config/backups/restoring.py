"""Restores a backup and applies the ledgers in one transaction, so nobody sees erased data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.contenttypes.models import ContentType
from django.core.cache import cache
from django.db import DatabaseError, Error, transaction
from django.db.models import Case, F, IntegerField, ManyToOneRel, Model, Value, When
from django.utils import timezone
from django_q.models import OrmQ

from brains import audit
from brains.core.actors import Surface
from brains.core.crypto import CannotDecrypt
from brains.erasure.services import stable_key
from brains.models import AuditEvent, BrowserSession, Invitation, OAuthCredential, Token, Tombstone
from brains.oauth.services import end_sign_ins
from brains.services.members import unmanaged_brains
from config.backups import database, revocations
from config.backups.archive import Backup
from config.backups.ledger import Ledger, apply_erasures, current_ledger, describes_this_data
from config.installation.keys import adopt_secret_key, check_secret_key, reseal_secrets, resealed
from config.launcher.errors import LaunchError, first_line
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
    """Refuse a bad backup or ledger early, before the restore holds up the server."""
    if unknown := database.unknown_migrations(backup.manifest.migrations):
        raise LaunchError(
            f"{backup.path} is newer than this Recollect: it has had the migration {unknown[0]}. "
            f"Nothing was changed. Upgrade to Recollect {backup.manifest.recollect_version}."
        )
    database.refuse_newer_database()
    backup.verify()
    for path, ledger in ledgers.items():
        later = [e for e in ledger.erasures if e.created_at > backup.manifest.created_at]
        try:
            for sealed in filter(None, (entry.sealed_prints for entry in later)):
                resealed(sealed, backup.manifest.secret_key)
        except CannotDecrypt:
            raise LaunchError(
                f"{path} was written under a secret key that is neither the backup's nor this "
                "installation's. Nothing was changed. Restore into an empty data folder or "
                "database, with RECOLLECT_SECRET_KEY set to the key of the server that wrote it."
            ) from None


def restore(backup: Backup, ledgers: Mapping[Path, Ledger]) -> Outcome:
    try:
        with database.schema_lock(), transaction.atomic(), database.terminate_blockers():
            return _restore(backup, ledgers)
    except Error as error:
        raise LaunchError(
            f"The restore failed: {first_line(error)}. Nothing was changed. Mend that, and run it "
            "again, or restore into an empty data folder or database."
        ) from error


def _restore(backup: Backup, ledgers: Mapping[Path, Ledger]) -> Outcome:
    database.refuse_newer_database()
    database.allow_bulk_work()
    if present := database.own_tables():
        # From here on no erasure can be acknowledged, and then be missing from the ledger.
        database.run(f"LOCK {database.quoted(*present)} IN ACCESS EXCLUSIVE MODE")
    database.apply_migrations()
    # Or else the secrets would be sealed under a key that the other machines lack.
    check_secret_key()
    replaced = current_ledger()

    outcome = Outcome(warnings=_replace_tables(backup))
    _adopt_secrets(backup.manifest.secret_key, outcome)
    _end_what_was_under_way(outcome)
    for path, ledger in ledgers.items():
        if not describes_this_data(ledger):
            raise LaunchError(
                f"{path} is the ledger of another installation than the backup's. "
                "Nothing was changed. Name the right one, or none."
            )
    _apply_ledgers([replaced, *ledgers.values()], backup, outcome)
    AuditEvent.objects.create(
        surface=Surface.SERVER,
        action="backup.restore",
        target="installation",
        details={"backup_at": int(backup.manifest.created_at.timestamp())},
    )
    return outcome


def _adopt_secrets(former_key: str, outcome: Outcome) -> None:
    """Encrypt the restored secrets with this installation's key."""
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
    """End the backup's sign-ins, pairings and open tool calls. Each may have ended since."""
    BrowserSession.objects.all().delete()
    Pairing.objects.all().delete()
    cache.clear()
    # Their refresh tokens have been replaced since, and the spent ones must not work again.
    if ended := end_sign_ins(OAuthCredential.objects.all(), "restored"):
        outcome.notes.append(f"MCP clients that must sign in again: {ended}.")
    calls = list(Call.objects.filter(state__in=Call.OPEN))
    for call in calls:
        message = "It was restored from a backup, and may have run since that was made."
        lifecycle.end(call, State.UNKNOWN, message)
    if calls:
        outcome.notes.append(f"Unfinished tool calls, now `unknown` and never sent: {len(calls)}.")


def _apply_ledgers(ledgers: Sequence[Ledger], backup: Backup, outcome: Outcome) -> None:
    """Repeat later erasures and revocations. The replaced database's ledger comes first."""
    erased, unreadable = apply_erasures(ledgers, backup.manifest.secret_key)
    tokens, users = _revoke_credentials(ledgers)
    unmanaged = set(unmanaged_brains())
    own, since = filter(describes_this_data, _latest(ledgers)), backup.manifest.created_at
    ended = revocations.repeat(each for ledger in own for each in ledger.endings if each.at > since)
    for brain in set(unmanaged_brains()) - unmanaged:
        outcome.warnings.append(f"The Brain {brain.slug} has no manager now. Appoint one in admin.")
    if unreadable:
        outcome.warnings.append(
            "Erasures that were recorded under a lost secret key, so that the text which they "
            f"blotted out is back: {unreadable}. Erase that text again."
        )
    entries = (entry for ledger in ledgers for entry in ledger.erasures)
    if unknown := len({e.identity for e in entries if e.kind not in Tombstone.Kind.values}):
        outcome.warnings.append(
            f"Erasures of a kind that only a newer Recollect can repeat: {unknown}. What they "
            "erased may be back. Erase it again, and keep the ledger."
        )
    known_until = [each.created_at for each in ledgers if describes_this_data(each)]
    if not known_until:
        outcome.warnings.append(_NO_LEDGER)
        return
    outcome.notes.append(
        f"Carried over from after the backup: erasures {erased}, revoked tokens {tokens}, "
        f"deactivated users {users}, and roles, rights, sharing or claims taken away {ended}."
    )
    if not describes_this_data(ledgers[0]):
        outcome.warnings.append(
            f"The ledger is from {max(known_until):%Y-%m-%d %H:%M} UTC. Whatever was erased or "
            "revoked after both that and the backup is back."
        )


def _revoke_credentials(ledgers: Sequence[Ledger]) -> tuple[int, int]:
    """Revoke tokens and invitations, and deactivate users. Count the tokens and the users."""
    now = timezone.now()
    tokens = [key for ledger in ledgers for key in ledger.revoked_tokens]
    revoked = Token.objects.filter(pk__in=tokens, revoked_at=None).update(revoked_at=now)
    closed = [key for ledger in ledgers for key in ledger.closed_invitations]
    still_open = Invitation.objects.filter(revoked_at=None, accepted_by=None)
    still_open.filter(pk__in=closed).update(revoked_at=now)
    inactive = {key for ledger in _latest(ledgers) for key in ledger.inactive_users}
    gone = [user for user in User.objects.filter(is_active=True) if stable_key(user) in inactive]
    for user in gone:
        # A trigger ends the user's tokens and invitations.
        User.objects.filter(pk=user.pk).update(is_active=False)
        audit.record_by_server(None, "user.deactivate", user)
    return revoked, len(gone)


def _latest(ledgers: Sequence[Ledger]) -> list[Ledger]:
    """Return the ledgers that decide on reversible changes: the database's, and the newest file.

    The replaced database's comes first in `ledgers`. It cannot overrule the file, since that
    database may itself have been restored without a ledger.
    """
    replaced, *files = ledgers
    return [replaced, *sorted(files, key=lambda ledger: ledger.created_at)[-1:]]


def _replace_tables(backup: Backup) -> list[str]:
    """Build the tables as the backup's version had them, fill them and migrate. Return warnings."""
    manifest, present = backup.manifest, database.own_tables()
    last_ids, content_types = database.last_ids(present), _content_types()
    database.drop(present)
    database.apply_migrations(only=set(manifest.migrations))
    names = database.own_tables()
    if differing := set(names) ^ set(manifest.tables):
        raise LaunchError(
            f"{backup.path} does not fit its migrations, at the table {min(differing)}. "
            f"Nothing was changed. Restore it with Recollect {manifest.recollect_version}."
        )
    built = database.indexes_of(names)
    with database.emptied_for_loading(names):
        for name, table in manifest.tables.items():
            database.write_rows(name, table.columns, backup.rows(name))
        warnings = _add_indexes({k: v for k, v in manifest.indexes.items() if k not in built})
    database.continue_after(manifest.sequences, names)
    database.apply_migrations()
    # No id is given out twice: clients, and work that is under way, still hold the later ones.
    database.continue_after(last_ids, database.own_tables())
    _renumber_content_types(content_types)
    return warnings


def _add_indexes(definitions: dict[str, str]) -> list[str]:
    """Create the indexes that no migration makes, as for a larger embedding. Return warnings."""
    warnings = []
    for name, definition in definitions.items():
        try:
            with transaction.atomic():
                database.run(definition)
        except DatabaseError as error:
            warnings.append(f"The index {name} was left out: {first_line(error)}.")
    return warnings


def _content_types() -> dict[tuple[str, str], int]:
    return {(row.app_label, row.model): row.pk for row in ContentType.objects.all()}


def _renumber_content_types(former: dict[tuple[str, str], int]) -> None:
    """Give content types their former ids, which running processes have cached.

    The ids depend on the order of past upgrades, so the backup's may differ.
    """
    ContentType.objects.clear_cache()
    restored = _content_types()
    if all(former.get(name) == pk for name, pk in restored.items()):
        return
    unused = max(*former.values(), *restored.values())
    moves = {pk: former.get(name, unused + pk) for name, pk in restored.items()}
    columns: list[tuple[type[Model], str]] = [
        (relation.field.model, relation.field.attname)
        for relation in ContentType._meta.get_fields(include_hidden=True)
        if isinstance(relation, ManyToOneRel)
    ]
    columns.append((ContentType, "id"))
    for model, column in columns:
        # By way of negative numbers, since uniqueness is checked row by row.
        cases = [When(**{column: old}, then=Value(-new)) for old, new in moves.items()]
        model._base_manager.update(**{column: Case(*cases, output_field=IntegerField())})
        model._base_manager.update(**{column: -F(column)})
    table = ContentType._meta.db_table
    database.continue_after({table: max(moves.values())}, [table])
