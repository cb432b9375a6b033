"""Makes a Brain from an export, in one transaction.

An old export must not bring back what this installation has erased or revoked since.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from brains import audit
from brains.access import personal_brain_of
from brains.core.crypto import CannotDecrypt
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid, StateConflict
from brains.erasure.fingerprints import decrypt_fingerprints, encrypt_fingerprints
from brains.erasure.services import Erasure, leave_tombstone, stable_key
from brains.models import Brain, Role, Task, Tombstone
from brains.services.brains import add_brain
from brains.services.members import set_role
from config.backups import revocations
from config.exports import loading, records
from config.exports.reading import Export, Place, open_export
from config.exports.rows import References, check_lengths, row_of
from memory.access import is_shared_session
from memory.erasure.services import replay
from memory.graph.analysis import request_analysis
from memory.models import CapturePolicy, ModelPolicy, Passage, Source
from memory.search import index

_INDEXED_AT_ONCE = 500


@dataclass(frozen=True)
class ImportOptions:
    slug: str | None = None
    name: str | None = None
    manager: User | None = None
    owner: User | None = None  # Of the personal Brain to fill, in place of a new one.
    authors: Mapping[str, str] = field(default_factory=dict)
    dry_run: bool = False
    by: User | None = None  # None for the operator, at a terminal.


class Imported(NamedTuple):
    brain: Brain
    manifest: records.Manifest
    notes: list[str]


def import_brain(path: Path, options: ImportOptions) -> Imported:
    """Import an export. Only for the operator and superusers: its authors cannot be verified."""
    with open_export(path) as export, transaction.atomic():
        # Without the lock, two imports could both find the same ids and usernames free.
        advisory_lock(Lock.IMPORT)
        brain = _open_brain(export.manifest.brain, options)
        authors = Authors(export, options.authors, owner=options.owner)
        known = References(export, authors.accounts)
        warnings = loading.load(export, brain, known)
        _index(brain)
        audit.record_by(
            options.by,
            "brain.import",
            brain,
            version=export.manifest.version,
            claims=len(known.ids(records.Claim)),
            sources=len(known.ids(records.Source)),
            kept_ids=known.keeps_ids,
        )
        if manager := options.manager:
            set_role(brain, manager, Role.MANAGER)
            audit.record_by(options.by, "member.grant", brain, role=Role.MANAGER, user=manager.pk)
        erased = _repeat_erasures(brain, export.manifest, known)
        _keep_sessions_erased(brain)
        if revoked := _repeat_revocations(brain, export.manifest, known):
            warnings.append(
                f"Withdrawn, disabled, deleted or made private here since the export: {revoked:,}."
            )
        notes = [*authors.report(brain), *warnings]
        notes += _notes(brain, export.manifest, known, manager, erased)
        transaction.set_rollback(options.dry_run)
    return Imported(brain, export.manifest, notes)


def _open_brain(exported: records.Brain, options: ImportOptions) -> Brain:
    brain = _personal(options.owner) if options.owner else _new(exported, options)
    brain.name = options.name or (brain.name if options.owner else exported.name)
    if not 0 < len(brain.name.strip()) <= len(brain.name) <= 100:
        raise Invalid("A Brain's name has 1 to 100 characters. Give one with --name.")
    settings = ("share_sessions", "checkpoints", "review_findings", "recall_threshold")
    for name in ("description", *settings, "briefing_bytes", "prompt_bytes", "action_bytes"):
        setattr(brain, name, getattr(exported, name))
    brain.sharing_changed_at = timezone.now()
    # The policy may have changed just before the export, and not have been applied yet.
    capture = row_of(CapturePolicy, exported.capture_policy, brain=brain, applied=False)
    model = row_of(ModelPolicy, exported.model_policy, brain=brain)
    for row in (brain, capture, model):
        check_lengths(Place(records.MANIFEST), row)
        row.save()
    return brain


def _new(exported: records.Brain, options: ImportOptions) -> Brain:
    if exported.is_personal and not options.slug:
        raise Invalid(
            "It is a personal Brain. Keep it private with --personal USER, or make a shared Brain "
            "of it with --slug."
        )
    slug = options.slug or exported.slug
    try:
        Brain(slug=slug, name=slug[:100]).clean_fields()
        brain = add_brain(slug=slug, name=slug)
    except ValidationError:
        cause = "is not 1 to 60 Latin letters, digits, dashes or underscores"
    except StateConflict:
        cause = "is taken"
    else:
        brain.created_at = exported.created_at
        return brain
    raise Invalid(f"The address {slug[:200]!r} {cause}. Choose another with --slug.")


def _personal(owner: User) -> Brain:
    brain = personal_brain_of(owner)
    held = (brain.claims, brain.sources, brain.skills, brain.predicates, brain.repositories)
    if any(rows.exists() for rows in (*held, brain.trees)):
        raise StateConflict(
            f"The personal Brain of {owner} is not empty, and an import never merges. "
            "Make a separate Brain with --slug and --manager."
        )
    return brain


def _index(brain: Brain) -> None:
    """Index the Brain's passages and claims, which also queues their embedding."""
    passages = Passage.objects.filter(source__brain=brain).order_by("pk")
    ids = passages.values_list("pk", flat=True).iterator()
    while some := list(islice(ids, _INDEXED_AT_ONCE)):
        index.reindex_passages(some)
    for claim in brain.claims.select_related("author").order_by("created_at").iterator(200):
        index.index_claim(claim)
    request_analysis(brain.pk)


def _notes(
    brain: Brain, manifest: records.Manifest, known: References, manager: User | None, erased: int
) -> list[str]:
    replaced = "Its ids are in use here, so all were replaced."
    notes = ["Ids are kept." if known.keeps_ids else replaced]
    if erased:
        notes.append(f"Erasures made here since the export, and now repeated: {erased:,}.")
    if manifest.withheld_sessions:
        notes.append(f"Private sessions that the export left out: {manifest.withheld_sessions:,}.")
    if manifest.brain.model_policy.model:
        notes.append("Learning with a model is off until a manager chooses a provider.")
    if manager:
        notes.append(f"{manager} is its manager. Nobody else was given a role.")
    elif not brain.is_personal:
        notes.append("Nobody was given a role, so only superusers can open it and add members.")
    return notes


def _repeat_erasures(brain: Brain, manifest: records.Manifest, known: References) -> int:
    """Repeat the erasures made here since the export. Return how many concerned this Brain."""
    # A copy of a Brain has another id and slug, but keeps its time of creation.
    stamp = stable_key(Brain(pk=0, created_at=manifest.brain.created_at)).removeprefix("0")
    later = Tombstone.objects.filter(
        Q(kind=Tombstone.Kind.TEXT, brain_key__endswith=stamp)
        | Q(kind__in=[Tombstone.Kind.CLAIM, Tombstone.Kind.SOURCE]),
        created_at__gte=manifest.exported_at,
    )
    ids = {**known.ids(records.Source), **known.ids(records.Claim)}
    try:
        due = [tombstone for tombstone in later if _retarget(tombstone, brain, ids)]
        if due:
            replay(due)
    except CannotDecrypt:
        raise Invalid(
            "Something was erased here since the export, under another secret key, so the erasure "
            "cannot be repeated. Start Recollect with that key, or make a newer export."
        ) from None
    return len(due)


def _retarget(tombstone: Tombstone, brain: Brain, ids: Mapping[UUID, UUID]) -> bool:
    """Point a tombstone at the new Brain, without saving it. Return whether it applies there."""

    def here(old: Iterable[UUID]) -> tuple[UUID, ...]:
        return tuple(ids[key] for key in old if key in ids)

    tombstone.brain = brain
    if tombstone.kind == Tombstone.Kind.TEXT:
        return True
    prints = [
        item.model_copy(update={"sources": sources})
        for item in decrypt_fingerprints(tombstone.sealed_prints)
        if (sources := here(item.sources))
    ]
    tombstone.erased_ids = list(here(tombstone.erased_ids))
    tombstone.sealed_prints = encrypt_fingerprints(prints)
    return bool(prints or tombstone.erased_ids)


def _keep_sessions_erased(brain: Brain) -> None:
    """Name the tasks that have no session in a tombstone, so that capture refuses their events."""
    tasks = Task.objects.filter(brain=brain, session=None).exclude(session_key="")
    if first := tasks.select_related("user").first():
        erasure = Erasure(brain, Tombstone.Kind.SOURCE, set(tasks.values_list("pk", flat=True)))
        leave_tombstone(erasure, first.user, by_manager=False)


def _repeat_revocations(brain: Brain, manifest: records.Manifest, known: References) -> int:
    """Repeat the original's later withdrawals and other revocations. Return how many."""
    originals = Brain.objects.filter(created_at=manifest.brain.created_at).exclude(pk=brain.pk)
    here = {stable_key(original): stable_key(brain) for original in originals}
    for kind in (records.Source, records.Claim, records.Skill, records.Comment):
        here |= {str(old): str(new) for old, new in known.ids(kind).items()}
    later = [
        each.model_copy(update={"of": here[each.of]})
        for each in revocations.find_in_content(since=manifest.exported_at)
        if each.of in here
    ]
    return revocations.repeat(later)


class Authors:
    """Finds or makes an account for each author in an export. None of them is given a role."""

    def __init__(self, export: Export, renamed: Mapping[str, str], *, owner: User | None) -> None:
        self.accounts: dict[str, User] = {}
        self._made: set[User] = set()
        for place, person in export.records(records.Person):
            # The one author of a personal Brain is its owner, whatever they were called.
            is_owner = owner and export.manifest.brain.is_personal
            username = renamed.get(person.username, str(owner) if is_owner else person.username)
            try:
                self.accounts[person.username] = self._find_or_make(username)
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
        sessions = brain.sources.filter(author=user, kind=Source.Kind.SESSION)
        private = sessions.filter(session__expired_at=None).exclude(is_shared_session()).count()
        owns = f", which now owns their private sessions ({private})" if private else ""
        return f"the existing account {user.username!r}{owns}"

    def _find_or_make(self, username: str) -> User:
        """Return the account with a username, ignoring case as signing in does, or a new one."""
        alike = User.objects.filter(username__iexact=username).order_by("pk")
        if existing := alike.filter(username=username).first() or alike.first():
            return existing
        user = User(username=username, is_active=False)
        user.set_unusable_password()
        user.full_clean()
        user.save()
        audit.record_by_server(None, "user.create", user)
        self._made.add(user)
        return user
