"""Turns an export's records into the rows of a Brain."""

import re
from collections.abc import Sequence
from uuid import UUID

from django.utils import timezone

from brains.core.errors import DomainError
from brains.models import Brain, Repository, RepositoryAlias, Task, TaskScope
from brains.upgrades import upgrade_repositories
from config.exports import records
from config.exports.discussion import load_comments, load_proposals
from config.exports.reading import Export, Place
from config.exports.rows import References, Rows, look_up, row_of
from memory import models
from memory.claims.revising import set_text
from memory.upgrades import Quote, code_of, derive_exclusions, derive_fields
from memory.wiki.files import LARGEST_ATTACHMENT, TOO_LARGE, media_type_of
from memory.wiki.services import store_links
from runners.models import Coverage
from skills.bundles import to_skill_name
from skills.importing import admit_revision
from skills.models import Revision as SkillRevision
from skills.models import Skill

PassageIds = dict[tuple[UUID | None, int], int]
Placed = dict[UUID, tuple[Place, models.Page]]

# Of ASCII, a slug has only these. Any other would break its address, or its file's name.
_SLUG = re.compile(r"(?:[a-z0-9-]|[^\x00-\x7f])+")


def load(export: Export, brain: Brain, known: References) -> list[str]:
    """Load every kind of record, each after those that it refers to. Return warnings."""
    _load_repositories(export, brain, known)
    _load_trees_and_predicates(export, brain, known)
    _load_sources(export, brain, known)
    _load_erased_sessions(export, brain, known)
    _load_passages(export, brain, known)
    _load_files(export, brain, known)
    _load_claims(export, brain, known)
    _load_pages(export, brain, known)
    _load_attachments(export, brain, known)
    load_comments(export, known)
    load_proposals(export, brain, known)
    return _load_skills(export, brain, known)


def _load_repositories(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in export.records(records.Repository):
        if record.id in known.repositories:
            raise place.error(f"id: An earlier line has {record.id} too.")
        repository = rows.add(place, row_of(Repository, record, brain=brain))
        for key in record.aliases:
            rows.add(place, RepositoryAlias(brain=brain, repository=repository, key=key))
        for each in record.exclusions:
            rows.add(place, known.row(models.Exclusion, each, place, repository=repository))
        rows.save()
        known.repositories[record.id] = repository.pk
    if export.manifest.version < 3:
        upgrade_repositories(RepositoryAlias.objects.filter(brain=brain))


def _load_trees_and_predicates(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for kind, model in ((records.Tree, models.Tree), (records.Predicate, models.Predicate)):
        for place, record in export.records(kind):
            rows.add(place, known.row(model, record, place, brain=brain))
    rows.save()


def _load_sources(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    keys = dict(brain.repositories.values_list("pk", "key"))
    for place, record in rows.in_batches(export, records.Source):
        if (record.kind == "session") != bool(record.session):
            raise place.error("session: Every session needs this, and no other source has it.")
        source = known.row(models.Source, record, place, brain=brain, ref=known.ref(record.ref))
        if export.manifest.version < 3 and record.session and brain.share_sessions:
            source.shared_by = models.SharedBy.BRAIN
        rows.add(place, source)
        if record.session:
            scope = [keys[source.repository_id]] if source.repository_id else []
            _add_session(rows, place, source, record.session, scope)


def _add_session(
    rows: Rows, place: Place, source: models.Source, session: records.Session, scope: list[str]
) -> None:
    """Add a session with its task and coverage, so that resuming or backfilling doubles nothing."""
    task = Task(
        brain=source.brain,
        user=source.author,
        title=f"{session.host} session",
        session_key=session.key,
        created_at=source.created_at,
        closed_at=session.ended_at or session.last_event_at,
    )
    first = TaskScope(task=task, number=1, repositories=scope, environment=source.environment)
    coverage = row_of(Coverage, session, task=task)
    for row in (task, first, coverage, row_of(models.Session, session, source=source, task=task)):
        rows.add(place, row)


def _load_erased_sessions(export: Export, brain: Brain, known: References) -> None:
    """Give each erased session a task without a session, as its erasure had left it."""
    rows, place = Rows(), Place(records.MANIFEST)
    for record in export.manifest.erased_sessions:
        user = known.user(record.author, place)
        task = Task(brain=brain, user=user, session_key=record.key, closed_at=timezone.now())
        rows.add(place, task)
        rows.add(place, TaskScope(task=task, number=1, repositories=[]))
    rows.save()


def _load_passages(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    sessions = models.Session.objects.filter(source__brain=brain)
    counts = dict(sessions.values_list("pk", "passage_count"))
    for place, record in rows.in_batches(export, records.Passage):
        passage = known.row(models.Passage, record, place)
        if passage.source_id in counts and record.position >= counts[passage.source_id]:
            raise place.error("position: It is beyond its session's passage_count.")
        rows.add(place, passage)


def _load_files(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in rows.in_batches(export, records.File):
        file = rows.add(place, known.row(models.File, record, place))
        for symbol in record.symbols:
            rows.add(place, row_of(models.Symbol, symbol, file=file))

    if export.manifest.version < 3:
        derive_exclusions(brain.trees.all())

    # A second pass, because a file may import a later one.
    files: dict[UUID | None, dict[str, int]] = {
        tree.pk: dict(tree.files.values_list("path", "pk")) for tree in brain.trees.all()
    }
    for place, record in rows.in_batches(export, records.File):
        by_path = files[known.id(records.Tree, record.tree, place)]
        for path in record.imports:
            target = look_up(by_path, path, records.File, place)
            rows.add(place, models.Import(file_id=by_path[record.path], target_id=target))


def _load_claims(export: Export, brain: Brain, known: References) -> None:
    """Load the claims as they were. Verifying them again would undo what people decided."""
    # Anchors wait until their citations have ids.
    rows, anchors = Rows(), Rows()
    sessions = models.Session.objects.filter(source__brain=brain)
    tasks: dict[UUID | None, UUID] = dict(sessions.values_list("pk", "task"))
    nested = brain.sources.filter(path__contains="/").select_related("tree")
    folders = {source.pk: folder for source in nested.iterator() if (folder := source.folder)}
    for batch in export.batches(records.Claim):
        passages = _cited_passages(batch, known)
        for place, stored in batch:
            record = _upgraded(stored) if export.manifest.version == 1 else stored
            latest = max(old.number for old in record.revisions)
            claim = known.row(models.Claim, record, place, brain=brain, revision=latest)
            set_text(claim, record.text)
            rows.add(place, claim)
            claim.task_id = tasks.get(known.id(records.Source, record.session, place))
            if export.manifest.version < 3 and claim.learned_from_id:
                claim.folder = folders.get(claim.learned_from_id, "")
            for old in record.revisions:
                rows.add(place, known.row(models.Revision, old, place, claim=claim))
            # Several people may have been mapped to one user, whose latest verdict counts.
            verdicts = {known.user(given.user, place): given for given in record.feedback}
            for user, given in verdicts.items():
                rows.add(place, row_of(models.Feedback, given, claim=claim, user=user))
            for other in record.conflicts:
                rival = known.id(records.Claim, other, place)
                rows.add(place, models.Conflict(claim=claim, other_id=rival))
            citations = [
                rows.add(place, _citation(place, claim, citation, known, passages))
                for citation in record.citations
            ]
            for anchor in record.anchors:
                citation, path = _citation_of(anchor, citations, place), known.ref(anchor.path)
                row = row_of(models.Anchor, anchor, claim=claim, citation=citation, path=path)
                anchors.add(place, row)
        rows.save()
        anchors.save()


def _upgraded(record: records.Claim) -> records.Claim:
    """Give a claim of version 1 what the database's migration gives one."""
    quotes = [Quote(c.kind, c.origin, c.quote) for c in record.citations if not c.is_repetition]
    revisions = [
        old.model_copy(update={"reason_code": code_of(old.reason)}) for old in record.revisions
    ]
    codes = {"reason_code": code_of(record.reason), "revisions": revisions}
    return record.model_copy(update=derive_fields(record, quotes) | codes)


def _cited_passages(batch: Sequence[tuple[Place, records.Claim]], known: References) -> PassageIds:
    cited = [(place, c) for place, claim in batch for c in claim.citations]
    passages = models.Passage.objects.filter(
        source__in={known.id(records.Source, c.source, place) for place, c in cited},
        position__in={c.position for _, c in cited},
    )
    found = passages.order_by().values_list("source", "position", "pk")
    return {(source, position): pk for source, position, pk in found}


def _citation(
    place: Place, claim: models.Claim, cited: records.Citation, known: References, ids: PassageIds
) -> models.Citation:
    citation = known.row(models.Citation, cited, place, claim=claim, ref=known.ref(cited.ref))
    if cited.position is not None:
        citation.passage_id = ids.get((citation.source_id, cited.position))
        if citation.passage_id is None:
            raise place.error(
                f"It cites position {cited.position} of {cited.source}, which is not in "
                f"{records.Passage.file}."
            )
    return citation


def _citation_of(
    anchor: records.Anchor, citations: list[models.Citation], place: Place
) -> models.Citation | None:
    if anchor.citation is not None and anchor.citation >= len(citations):
        raise place.error(f"anchors: The claim has no citation {anchor.citation}.")
    return None if anchor.citation is None else citations[anchor.citation]


def _load_pages(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    pages: Placed = {}
    ids = known.ids(records.Page)
    for place, record in export.records(records.Page):
        slug = _checked_slug(record.slug, place)
        page = known.row(models.Page, record, place, brain=brain, slug=slug)
        # A former parent may have been erased.
        page.former_parents = [ids[old] for old in record.former_parents if old in ids]
        pages[page.pk] = (place, rows.add(place, page))
        rows.add(place, known.row(models.Upkeep, record.upkeep, place, page_id=page.pk))
    rows.save()
    _check_tree(pages)
    _load_revisions(export, brain, known, pages)


def _load_revisions(export: Export, brain: Brain, known: References, pages: Placed) -> None:
    rows = Rows()
    sources = _AwaitedSources(brain, models.Source.Kind.PAGE)
    without_text = dict(pages)
    for place, record in rows.in_batches(export, records.PageRevision):
        slug = _checked_slug(record.slug, place)
        revision = known.row(models.PageRevision, record, place, slug=slug)
        sources.take(revision.source_id, place)
        rows.add(place, revision)
        _, page = pages[revision.page_id]
        if page.source_id == revision.source_id:
            store_links(page, revision.text)
            del without_text[page.pk]
    for place, _ in without_text.values():
        raise place.error(f"source: The page has no such revision in {records.PageRevision.file}.")
    sources.require_all_taken(known, records.PageRevision, "text")


def _load_attachments(export: Export, brain: Brain, known: References) -> None:
    """Load the attachments. Each one's type is told from its content, as on an upload."""
    rows = Rows()
    sources = _AwaitedSources(brain, models.Source.Kind.ATTACHMENT)
    for place, record in rows.in_batches(export, records.Attachment):
        if len(record.content) > LARGEST_ATTACHMENT:
            raise place.error(f"content: {TOO_LARGE}")
        derived = {"size": len(record.content), "media_type": media_type_of(record.content)}
        attachment = rows.add(place, known.row(models.Attachment, record, place, **derived))
        sources.take(attachment.source_id, place)
    sources.require_all_taken(known, records.Attachment, "file")


class _AwaitedSources:
    """The sources of one kind, each of which exactly one record of another file must name."""

    def __init__(self, brain: Brain, kind: str) -> None:
        self._kind = kind
        self._left = set(brain.sources.filter(kind=kind).values_list("pk", flat=True))

    def take(self, source_id: UUID, place: Place) -> None:
        if source_id not in self._left:
            raise place.error(
                f"source: It is not of the kind '{self._kind}', or another line has it."
            )
        self._left.remove(source_id)

    def require_all_taken(self, known: References, by: type[records.Record], part: str) -> None:
        for old, new in known.ids(records.Source).items():
            if new in self._left:
                raise Place(by.file).error(f"It lacks the {part} of the source {old}.")


def _checked_slug(slug: str, place: Place) -> str:
    if not _SLUG.fullmatch(slug):
        raise place.error("slug: It may hold only lower-case letters, digits and dashes.")
    return slug


def _check_tree(pages: Placed) -> None:
    """Refuse a page whose parent is deleted, or whose parents form a circle."""
    rooted: set[UUID] = set()
    for place, page in pages.values():
        if page.parent_id and pages[page.parent_id][1].deleted_at:
            raise place.error("parent: That page is deleted.")
        line: set[UUID] = set()
        above: UUID | None = page.pk
        while above and above not in rooted:
            if above in line:
                raise place.error("parent: Its parents form a circle.")
            line.add(above)
            above = pages[above][1].parent_id
        rooted |= line


def _load_skills(export: Export, brain: Brain, known: References) -> list[str]:
    """Load the skills, checking each revision as publishing does. Return what that changed."""
    rows, warnings = Rows(), []
    skills: dict[UUID | None, tuple[Place, Skill]] = {}
    for place, record in export.records(records.Skill):
        if not record.name or to_skill_name(record.name) != record.name:
            raise place.error("name: It may hold only lower-case letters, digits and dashes.")
        claim_id = known.id(records.Claim, record.drafted_from, place)
        live = record.revision if record.live is None and record.status != "draft" else record.live
        skill = known.row(Skill, record, place, brain=brain, drafted_from=claim_id, live=live or 0)
        skills[skill.pk] = (place, rows.add(place, skill))
    rows.save()

    for place, old in rows.in_batches(export, records.SkillRevision):
        _, skill = skills[known.id(records.Skill, old.skill, place)]
        if old.number > skill.revision:
            raise place.error(f"number: The latest revision of {skill} is {skill.revision}.")
        revision = known.row(SkillRevision, old, place)
        try:
            notes = admit_revision(skill, revision)
        except DomainError as error:
            raise place.error(f"files: {error.message}") from None
        warnings += [f"{skill}, revision {old.number}: {note}" for note in notes]
        rows.add(place, revision)

    for place, skill in skills.values():
        if not skill.revisions.filter(number=skill.revision).exists():
            raise place.error(f"revision: It is not in {records.SkillRevision.file}.")
        if skill.live and not skill.revisions.filter(number=skill.live).exists():
            raise place.error(f"live: It is not in {records.SkillRevision.file}.")
    return warnings
