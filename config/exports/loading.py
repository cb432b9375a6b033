"""From records to the rows of a Brain: a module for each group of files."""

import re
from collections.abc import Sequence
from uuid import UUID

from django.utils import timezone

from brains.core.errors import DomainError
from brains.core.schemas import scrub_written
from brains.models import Brain, Repository, RepositoryAlias, Task, TaskScope
from brains.upgrades import upgrade_repositories
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.references import References, Rows, look_up, row_of
from memory.claims.revising import set_text
from memory.models import (
    Anchor,
    Citation,
    Claim,
    Conflict,
    Exclusion,
    Feedback,
    File,
    Import,
    Page,
    PageRevision,
    Passage,
    Predicate,
    Revision,
    Session,
    SharedBy,
    Source,
    Symbol,
    Tree,
)
from memory.upgrades import Quote, code_of, derive_exclusions, derive_fields
from memory.wiki.services import store_links
from recollect_client._shared.bundles import MOST_FILES, refusal_of
from runners.models import Coverage
from skills.bundles import Bundle, as_name, vet_bundle
from skills.models import Revision as SkillRevision
from skills.models import Skill
from skills.services import digest_of

PassageIds = dict[tuple[UUID | None, int], int]

# Of ASCII, a slug has only these. Any other would break its address, or its file's name.
_SLUG = re.compile(r"(?:[a-z0-9-]|[^\x00-\x7f])+")

Placed = dict[UUID, tuple[Place, Page]]


def load_repositories(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in export.records(records.Repository):
        if record.id in known.repositories:
            raise place.error(f"id: An earlier line has {record.id} too.")
        repository = rows.add(place, row_of(Repository, record, brain=brain))
        for key in record.aliases:
            rows.add(place, RepositoryAlias(brain=brain, repository=repository, key=key))
        for each in record.exclusions:
            user = known.user(each.user, place)
            rows.add(place, row_of(Exclusion, each, repository=repository, user=user))
        rows.save()
        known.repositories[record.id] = repository.pk
    if export.manifest.version < 3:
        upgrade_repositories(RepositoryAlias.objects.filter(brain=brain))


def load_trees(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in export.records(records.Tree):
        own = known.owner_and_scope(record, place)
        tree_id = known.id(records.Tree, record.id, place)
        rows.add(place, row_of(Tree, record, id=tree_id, brain=brain, **own))
    rows.save()


def load_sources(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    keys = dict(brain.repositories.values_list("pk", "key"))
    for batch in export.batches(records.Source):
        for place, record in batch:
            if (record.kind == "session") != bool(record.session):
                raise place.error("session: Every session needs this, and no other source has it.")
            source = row_of(
                Source,
                record,
                id=known.id(records.Source, record.id, place),
                brain=brain,
                ref=known.ref(record.ref),
                tree_id=known.id(records.Tree, record.tree, place),
                **known.owner_and_scope(record, place),
            )
            if export.manifest.version < 3 and record.session and brain.share_sessions:
                source.shared_by = SharedBy.BRAIN
            rows.add(place, source)
            if record.session:
                scope = [keys[source.repository_id]] if source.repository_id else []
                _add_session(rows, place, source, record.session, scope)
        rows.save()


def _add_session(
    rows: Rows, place: Place, source: Source, session: records.Session, repositories: list[str]
) -> None:
    """With its key and its coverage, it can be resumed or backfilled and nothing is doubled."""
    task = Task(
        brain=source.brain,
        user=source.author,
        title=f"{session.host} session",
        session_key=session.key,
        created_at=source.created_at,
        closed_at=session.ended_at or session.last_event_at,
    )
    scope = TaskScope(
        task=task, number=1, repositories=repositories, environment=source.environment
    )
    coverage = row_of(Coverage, session, task=task)
    for row in (task, scope, coverage, row_of(Session, session, source=source, task=task)):
        rows.add(place, row)


def load_erased_sessions(export: Export, brain: Brain, known: References) -> None:
    """Each gets a task without a session, as its erasure had left it."""
    rows, place = Rows(), Place(records.MANIFEST)
    for record in export.manifest.erased_sessions:
        user = known.user(record.author, place)
        task = Task(brain=brain, user=user, session_key=record.key, closed_at=timezone.now())
        rows.add(place, task)
        rows.add(place, TaskScope(task=task, number=1, repositories=[]))
    rows.save()


def load_passages(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    counts = dict(Session.objects.filter(source__brain=brain).values_list("pk", "passage_count"))
    for batch in export.batches(records.Passage):
        for place, record in batch:
            source_id = known.id(records.Source, record.source, place)
            if source_id in counts and record.position >= counts[source_id]:
                raise place.error("position: It is beyond its session's passage_count.")
            rows.add(place, row_of(Passage, record, source_id=source_id))
        rows.save()


def load_files(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for batch in export.batches(records.File):
        for place, record in batch:
            tree_id = known.id(records.Tree, record.tree, place)
            source_id = known.id(records.Source, record.source, place)
            file = rows.add(place, row_of(File, record, tree_id=tree_id, source_id=source_id))
            for symbol in record.symbols:
                rows.add(place, row_of(Symbol, symbol, file=file))
        rows.save()

    if export.manifest.version < 3:
        derive_exclusions(brain.trees.all())

    # A second pass, because a file may import a later one.
    files: dict[UUID | None, dict[str, int]] = {
        tree.pk: dict(tree.files.values_list("path", "pk")) for tree in brain.trees.all()
    }
    for batch in export.batches(records.File):
        for place, record in batch:
            by_path = files[known.id(records.Tree, record.tree, place)]
            for path in record.imports:
                target = look_up(by_path, path, records.File, place)
                rows.add(place, Import(file_id=by_path[record.path], target_id=target))
        rows.save()


def load_predicates(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    for place, record in export.records(records.Predicate):
        rows.add(place, row_of(Predicate, record, brain=brain))
    rows.save()


def load_claims(export: Export, brain: Brain, known: References) -> None:
    """As they were. Verifying them again would undo what people decided."""
    # Anchors wait until their citations have ids.
    rows, anchors = Rows(), Rows()
    sessions = Session.objects.filter(source__brain=brain)
    tasks: dict[UUID | None, UUID] = dict(sessions.values_list("pk", "task"))
    nested = brain.sources.filter(path__contains="/").select_related("tree")
    folders = {source.pk: folder for source in nested.iterator() if (folder := source.folder)}
    for batch in export.batches(records.Claim):
        passages = _cited_passages(batch, known)
        for place, stored in batch:
            record = _upgraded(stored) if export.manifest.version == 1 else stored
            claim = rows.add(place, _claim(place, record, brain, known))
            claim.task_id = tasks.get(known.id(records.Source, record.session, place))
            if export.manifest.version < 3 and claim.learned_from_id:
                claim.folder = folders.get(claim.learned_from_id, "")
            for old in record.revisions:
                user = None if old.user is None else known.user(old.user, place)
                rows.add(place, row_of(Revision, old, claim=claim, user=user))
            # Several people may have been mapped to one user, whose latest verdict counts.
            verdicts = {known.user(given.user, place): given for given in record.feedback}
            for user, given in verdicts.items():
                rows.add(place, row_of(Feedback, given, claim=claim, user=user))
            for other in record.conflicts:
                rival = known.id(records.Claim, other, place)
                rows.add(place, Conflict(claim=claim, other_id=rival))
            citations = [
                rows.add(place, _citation(place, claim, citation, known, passages))
                for citation in record.citations
            ]
            for anchor in record.anchors:
                anchors.add(place, _anchor(place, claim, anchor, citations, known))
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


def _claim(place: Place, record: records.Claim, brain: Brain, known: References) -> Claim:
    claim = row_of(
        Claim,
        record,
        id=known.id(records.Claim, record.id, place),
        brain=brain,
        revision=max(old.number for old in record.revisions),
        superseded_by_id=known.id(records.Claim, record.superseded_by, place),
        replaces_id=known.id(records.Claim, record.replaces, place),
        learned_from_id=known.id(records.Source, record.learned_from, place),
        **known.owner_and_scope(record, place),
    )
    set_text(claim, record.text)
    return claim


def _cited_passages(batch: Sequence[tuple[Place, records.Claim]], known: References) -> PassageIds:
    cited = [(place, c) for place, claim in batch for c in claim.citations]
    passages = Passage.objects.filter(
        source__in={known.id(records.Source, c.source, place) for place, c in cited},
        position__in={c.position for _, c in cited},
    )
    found = passages.order_by().values_list("source", "position", "pk")
    return {(source, position): pk for source, position, pk in found}


def _citation(
    place: Place,
    claim: Claim,
    citation: records.Citation,
    known: References,
    passages: PassageIds,
) -> Citation:
    source_id, position = known.id(records.Source, citation.source, place), citation.position
    if position is not None and (source_id, position) not in passages:
        raise place.error(
            f"It cites position {position} of {citation.source}, which is not in "
            f"{records.Passage.file}."
        )
    return row_of(
        Citation,
        citation,
        claim=claim,
        source_id=source_id,
        passage_id=None if position is None else passages[source_id, position],
        ref=known.ref(citation.ref),
    )


def _anchor(
    place: Place,
    claim: Claim,
    anchor: records.Anchor,
    citations: Sequence[Citation],
    known: References,
) -> Anchor:
    if anchor.citation is not None and anchor.citation >= len(citations):
        raise place.error(f"anchors: The claim has no citation {anchor.citation}.")
    return row_of(
        Anchor,
        anchor,
        claim=claim,
        citation=None if anchor.citation is None else citations[anchor.citation],
        path=known.ref(anchor.path),
    )


def load_pages(export: Export, brain: Brain, known: References) -> None:
    rows = Rows()
    pages: Placed = {}
    for place, record in export.records(records.Page):
        page = row_of(
            Page,
            record,
            id=known.id(records.Page, record.id, place),
            brain=brain,
            slug=_checked(record.slug, place),
            parent_id=known.id(records.Page, record.parent, place),
            lifted_from_id=known.id(records.Page, record.lifted_from, place),
            source_id=known.id(records.Source, record.source, place),
        )
        pages[page.pk] = (place, rows.add(place, page))
    rows.save()
    _check_tree(pages)
    _load_revisions(export, brain, known, pages)


def _load_revisions(export: Export, brain: Brain, known: References, pages: Placed) -> None:
    rows = Rows()
    unused = set(brain.sources.filter(kind=Source.Kind.PAGE).values_list("pk", flat=True))
    without_text = dict(pages)
    for batch in export.batches(records.PageRevision):
        for place, record in batch:
            revision = row_of(
                PageRevision,
                record,
                slug=_checked(record.slug, place),
                page_id=known.id(records.Page, record.page, place),
                source_id=known.id(records.Source, record.source, place),
            )
            if revision.source_id not in unused:
                raise place.error("source: It is not of the kind 'page', or another line has it.")
            unused.remove(revision.source_id)
            rows.add(place, revision)
            _, page = pages[revision.page_id]
            if page.source_id == revision.source_id:
                store_links(page, revision.text)
                del without_text[page.pk]
        rows.save()
    for place, _ in without_text.values():
        raise place.error(f"source: The page has no such revision in {records.PageRevision.file}.")
    for old, new in known.ids(records.Source).items():
        if new in unused:
            raise Place(records.PageRevision.file).error(f"It lacks the text of the source {old}.")


def _checked(slug: str, place: Place) -> str:
    if not _SLUG.fullmatch(slug):
        raise place.error("slug: It may hold only lower-case letters, digits and dashes.")
    return slug


def _check_tree(pages: Placed) -> None:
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


def load_skills(export: Export, brain: Brain, known: References) -> list[str]:
    """Each revision is vetted as if it were being published. Returns what that changed."""
    rows, warnings = Rows(), []
    skills: dict[UUID | None, tuple[Place, Skill]] = {}
    for place, record in export.records(records.Skill):
        if not record.name or as_name(record.name) != record.name:
            raise place.error("name: It may hold only lower-case letters, digits and dashes.")
        skill = row_of(
            Skill,
            record,
            id=known.id(records.Skill, record.id, place),
            brain=brain,
            drafted_from=known.id(records.Claim, record.drafted_from, place),
        )
        skills[skill.pk] = (place, rows.add(place, skill))
    rows.save()

    for batch in export.batches(records.SkillRevision):
        for place, old in batch:
            _, skill = skills[known.id(records.Skill, old.skill, place)]
            if old.number > skill.revision:
                raise place.error(f"number: The latest revision of {skill} is {skill.revision}.")
            bundle, notes = _vetted(place, skill, old)
            warnings += [f"{skill}, revision {old.number}: {note}" for note in notes]
            revision = row_of(
                SkillRevision,
                old,
                skill=skill,
                files=bundle.files,
                description=bundle.description,
                digest=digest_of(bundle.files),
                **known.owner_and_scope(old, place),
            )
            rows.add(place, revision)
        rows.save()

    for place, skill in skills.values():
        if not skill.revisions.filter(number=skill.revision).exists():
            raise place.error(f"revision: It is not in {records.SkillRevision.file}.")
    return warnings


def _vetted(place: Place, skill: Skill, old: records.SkillRevision) -> tuple[Bundle, list[str]]:
    """A revision that today's checks refuse is kept for its history, and reaches no agent."""
    if len(old.files) > MOST_FILES:
        raise place.error(f"files: A skill may have {MOST_FILES} at most.")
    try:
        bundle = vet_bundle(old.files, name=skill.name)
    except DomainError as error:
        if skill.main_file not in old.files or any(map(refusal_of, old.files)):
            raise place.error(f"files: {error.message}") from None
        notes = [f"It cannot be published as it is. {error.message}"]
        if old.number == skill.revision and skill.status == Skill.Status.PUBLISHED:
            Skill.objects.filter(pk=skill.pk).update(status=Skill.Status.DISABLED)
            notes.append("The skill is disabled until a new revision mends that.")
        files = {path: scrub_written(text) for path, text in old.files.items()}
        return Bundle(description="", files=files), notes
    if bundle.kind != skill.kind:
        raise place.error(f"files: There is no {skill.main_file}.")
    is_changed = bundle.files != old.files
    return bundle, [*map(str, bundle.refused), *bundle.warnings] if is_changed else []
