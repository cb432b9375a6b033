"""Making a Brain from an export, in one transaction."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone

from brains import audit
from brains.access import personal_brain_of
from brains.errors import Conflict, Invalid
from brains.locks import hold_until_commit
from brains.models import Brain, Role
from brains.services.brains import add_brain
from brains.services.members import set_role
from config.exports import records
from config.exports.archive import open_archive
from config.exports.authors import Authors
from config.exports.erasures import keep_sessions_erased, repeat_endings, repeat_erasures
from config.exports.loading import claims, pages, skills, sources
from config.exports.reading import Export, Place
from config.exports.references import References
from config.exports.storing import check_lengths, row_of
from memory.graph.analysis import request_analysis
from memory.models import CapturePolicy, ModelPolicy, Passage
from memory.recall import indexing

_LOADERS = (
    sources.load_repositories,
    sources.load_trees,
    sources.load_sources,
    sources.load_erased_sessions,
    sources.load_passages,
    sources.load_files,
    claims.load_predicates,
    claims.load_claims,
    pages.load_pages,
)
_INDEXED_AT_ONCE = 500


@dataclass(frozen=True)
class Choices:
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


def import_brain(path: Path, choices: Choices) -> Imported:
    """For the operator and superusers: nothing can check what a file says of its authors."""
    with open_archive(path) as files, transaction.atomic():
        export = Export(files)
        # Or two imports could both find the same ids and usernames free.
        hold_until_commit("import")
        brain = _open_brain(export.manifest.brain, choices)
        authors = Authors(export, choices.authors, owner=choices.owner)
        known = References(export, authors.accounts)
        for load in _LOADERS:
            load(export, brain, known)
        warnings = skills.load_skills(export, brain, known)
        _index(brain)
        _record(brain, export.manifest, known, choices)
        erased = repeat_erasures(brain, export.manifest, known)
        keep_sessions_erased(brain)
        if ended := repeat_endings(brain, export.manifest, known):
            warnings.append(
                f"Withdrawn, disabled or made private here since the export: {ended:,}."
            )
        notes = [*authors.report(brain), *warnings]
        notes += _notes(brain, export.manifest, known, choices.manager, erased)
        transaction.set_rollback(choices.dry_run)
    return Imported(brain, export.manifest, notes)


def _open_brain(exported: records.Brain, choices: Choices) -> Brain:
    place = Place(records.MANIFEST)
    brain = _personal(choices.owner) if choices.owner else _new(exported, choices)
    brain.name = choices.name or (brain.name if choices.owner else exported.name)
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
        check_lengths(place, row)
        row.save()
    return brain


def _new(exported: records.Brain, choices: Choices) -> Brain:
    if exported.is_personal and not choices.slug:
        raise Invalid(
            "It is a personal Brain. Keep it private with --personal USER, or make a shared Brain "
            "of it with --slug."
        )
    slug = choices.slug or exported.slug
    try:
        Brain(slug=slug, name=slug[:100]).clean_fields()
        brain = add_brain(slug=slug, name=slug)
    except ValidationError:
        cause = "is not 1 to 60 Latin letters, digits, dashes or underscores"
    except Conflict:
        cause = "is taken"
    else:
        brain.created_at = exported.created_at
        return brain
    raise Invalid(f"The address {slug[:200]!r} {cause}. Choose another with --slug.")


def _personal(owner: User) -> Brain:
    brain = personal_brain_of(owner)
    held = (brain.claims, brain.sources, brain.skills, brain.predicates, brain.repositories)
    if any(rows.exists() for rows in (*held, brain.trees)):
        raise Conflict(
            f"The personal Brain of {owner} is not empty, and an import never merges. "
            "Make a separate Brain with --slug and --manager."
        )
    return brain


def _index(brain: Brain) -> None:
    """After the claims, since curation decides what is left of a passage. This queues embedding."""
    passages = Passage.objects.filter(source__brain=brain).order_by("pk")
    ids = passages.values_list("pk", flat=True).iterator()
    while some := list(islice(ids, _INDEXED_AT_ONCE)):
        indexing.reindex_passages(some)
    for claim in brain.claims.select_related("author").order_by("created_at").iterator(200):
        indexing.index_claim(claim)
    request_analysis(brain.pk)


def _record(brain: Brain, manifest: records.Manifest, known: References, choices: Choices) -> None:
    audit.record_by(
        choices.by,
        "brain.import",
        brain,
        version=manifest.version,
        claims=len(known.ids(records.Claim)),
        sources=len(known.ids(records.Source)),
        kept_ids=known.keeps_ids,
    )
    if manager := choices.manager:
        set_role(brain, manager, Role.MANAGER)
        audit.record_by(choices.by, "member.grant", brain, role=Role.MANAGER, user=manager.pk)


def _notes(
    brain: Brain, manifest: records.Manifest, known: References, manager: User | None, erased: int
) -> list[str]:
    notes = [
        "Ids are kept." if known.keeps_ids else "Its ids are in use here, so all were replaced."
    ]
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
