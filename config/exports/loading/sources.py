from uuid import UUID

from django.utils import timezone

from brains.models import Brain, Repository, RepositoryAlias, Task, TaskScope
from brains.upgrades import upgrade_repositories
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.references import References, look_up
from config.exports.storing import Rows, row_of
from memory.models import Exclusion, File, Import, Passage, Session, SharedBy, Source, Symbol, Tree
from memory.upgrades import derive_exclusions
from runners.models import Coverage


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
