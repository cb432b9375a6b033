"""Keep an indexed folder or a repository snapshot in step with a client.

The client opens the tree, sends what has changed in batches, and finishes. Each batch commits by
itself, so an interrupted run resumes where it stopped.
"""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import Field, InstanceOf

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Forbidden
from brains.core.scopes import ScopedInput, resolve_scope
from brains.models import Repository
from brains.services.repositories import register_repository
from memory.access import access_tree, visible_claims
from memory.claims.outdating import move_citations, outdate_anchors
from memory.claims.revising import OUTDATED, lock_claims
from memory.claims.selectors import describe_anchor
from memory.graph.analysis import request_analysis
from memory.learning.documents import has_learning_rule, learn_from_document
from memory.models import RECALLED, Anchor, Claim, Exclusion, Passage, Revision, Source, Tree
from memory.search.index import merge_term_counts
from memory.sources.services import retire_source
from memory.trees import schemas
from memory.trees.files import ReadFile, remove_files, store_commits, store_file
from memory.trees.imports import link_imports
from memory.trees.removals import note_removals, settle_removals
from memory.trees.selectors import excludes_of
from recollect_client._shared.read_guard import matches_any

_CLAIMS_NAMED = 10


def open_tree(actor: Actor, payload: schemas.OpenInput) -> schemas.OpenOutput:
    repository = _register(actor, payload.repository, payload.aliases)
    folder = {} if repository else {"author": actor.user, "folder_key": payload.folder_key}
    root = "" if repository else payload.root.rstrip("/")
    defaults = {"author": actor.user, "by_agent": actor.is_agent, "root": root}
    tree, _ = Tree.objects.get_or_create(
        brain=actor.brain, repository=repository, **folder, defaults=defaults
    )
    tree = _lock(actor, tree.pk)
    if tree.by_agent and not actor.is_agent:
        # A person vouches only for what they send themselves, so all of it is asked for again.
        tree.files.update(digest="")
        tree.by_agent, tree.author, tree.learned_commit = False, actor.user, ""
        tree.save()
    if repository and payload.excludes is not None:
        repository.exclusions.filter(user=actor.user).delete()
        for glob in dict.fromkeys(payload.excludes):
            repository.exclusions.create(user=actor.user, glob=glob)
    return schemas.OpenOutput(
        excludes=excludes_of(tree),
        id=tree.pk,
        commit=tree.learned_commit or None,
        files=dict(tree.files.values_list("path", "digest")),
        anchors=[describe_anchor(anchor) for anchor in _live_anchors(actor, tree)],
    )


class _ReadInput(schemas.UpdateInput):
    read: list[InstanceOf[ReadFile]] = Field(exclude=True)


def read_files(actor: Actor, payload: schemas.UpdateInput) -> schemas.UpdateInput:
    """Read the files for `update_tree`, before its transaction begins."""
    access_tree(actor, payload.id)
    return _ReadInput.model_construct(**dict(payload), read=list(map(ReadFile, payload.files)))


def update_tree(actor: Actor, payload: schemas.UpdateInput) -> schemas.UpdateOutput:
    assert isinstance(payload, _ReadInput)
    tree = _lock(actor, payload.id)
    keys = dict.fromkeys(given.repository for given in payload.files)
    repositories = {key: tree.repository or _register(actor, key) for key in keys}
    excludes = excludes_of(tree)
    # The client leaves these out. The server does not count on that, as with redaction.
    files = [
        _left_out(f.given.path) if matches_any(f.given.path, excludes) else f for f in payload.read
    ]
    note_removals(tree, payload.removed, [f.given for f in files])
    remove_files(tree.files.filter(path__in=payload.removed))
    stored = [store_file(actor, tree, f, repositories[f.given.repository]) for f in files]
    audit.record(actor, "tree.update", tree, files=len(stored), removed=len(payload.removed))
    skipped = [schemas.SkippedOutput(path=f.path, reason=f.skipped) for f, _ in stored if f.skipped]
    warnings = [f"{file.path}: {warning}" for file, about_it in stored for warning in about_it]
    return schemas.UpdateOutput(skipped=skipped, warnings=warnings)


def _left_out(path: str) -> ReadFile:
    return ReadFile(schemas.FileInput(path=path, digest="excluded"))


def finish_tree(actor: Actor, payload: schemas.FinishInput) -> schemas.FinishOutput:
    tree, began = _lock(actor, payload.id), timezone.now()
    lock_claims(tree.brain_id)
    tree.commit, tree.branch, tree.finished_at = payload.commit, payload.branch, began
    tree.save()
    _adopt_earlier_sources(actor, tree)
    current = tree.sources.filter(replaced_at=None)
    for orphan in current.filter(file=None).exclude(kind=Source.Kind.COMMIT):
        retire_source(orphan)
    link_imports(tree)

    # What another branch changes is not true yet.
    is_settled = tree.repository is None or payload.is_default_branch
    move_citations(tree.sources.all(), by_agent=actor.is_agent, is_settled=is_settled)
    commits = _learn(actor, tree, payload) if is_settled else 0

    request_analysis(tree.brain_id)
    audit.record(actor, "tree.finish", tree, commits=commits)
    revisions = Revision.objects.filter(claim__brain=tree.brain_id, created_at__gte=began)
    outdated = revisions.filter(action=OUTDATED).values("claim")
    learned = revisions.filter(number=1)
    claims = visible_claims(actor).filter(pk__in=learned.values("claim"), status__in=RECALLED)
    first = claims.order_by("created_at")[:_CLAIMS_NAMED]
    return schemas.FinishOutput(
        commits=commits,
        learned=learned.count(),
        claims=[schemas.LearnedOutput.model_validate(c) for c in first],
        to_review=Claim.objects.filter(pk__in=outdated).exclude(reason="").count(),
    )


def include_again(actor: Actor, payload: schemas.IncludeInput) -> schemas.IncludeOutput:
    tree = _lock(actor, payload.id)
    Exclusion.objects.filter(repository=tree.repository_id, glob=payload.glob).delete()
    audit.record(actor, "tree.include", tree)
    return schemas.IncludeOutput(excludes=excludes_of(tree))


def forget_tree(actor: Actor, payload: schemas.TreeInput) -> schemas.ForgetOutput:
    """Delete a tree and its text. A source that claims cite stays, without its passages."""
    tree = _lock(actor, payload.id, or_as_manager=True)
    if tree.author_id != actor.user.pk and not actor.can_manage:
        raise Forbidden("Only its author or a manager may have a snapshot forgotten.")
    lock_claims(tree.brain_id)
    files = tree.files.count()
    tree.sources.filter(citations=None).delete()
    for source in tree.sources.filter(replaced_at=None):
        retire_source(source)
    tree.files.all().delete()
    move_citations(tree.sources.all(), by_agent=actor.is_agent)
    Passage.objects.filter(source__tree=tree).delete()
    audit.record(actor, "tree.forget", tree, files=files)
    tree.delete()
    merge_term_counts()
    request_analysis(actor.brain.pk)
    return schemas.ForgetOutput(files=files)


def _adopt_earlier_sources(actor: Actor, tree: Tree) -> None:
    """Make loose sources older versions of the tree's files, so that their citations follow.

    A file that was imported on its own would otherwise stay beside its newer versions, and the
    withdrawn text of a tree that was forgotten would return to recall.
    """
    # A folder's files may belong to any repository, or to none.
    in_scope = Q(repository=tree.repository) if tree.repository else Q()
    loose = Source.objects.filter(in_scope, brain=tree.brain_id, tree=None, environment="")
    if actor.is_agent:
        loose = loose.filter(by_agent=True)
    if actor.is_agent or tree.repository is None:
        loose = loose.filter(author=actor.user)
    read = tree.files.filter(source__isnull=False, skipped="")
    forgotten = loose.filter(replaced_at__isnull=False, passages=None)
    forgotten.filter(path__in=read.values("source__path")).update(tree=tree)
    if tree.repository:
        documents = read.filter(source__kind=Source.Kind.DOCUMENT)
        loose.filter(path__in=documents.values("path")).update(tree=tree)


def _learn(actor: Actor, tree: Tree, payload: schemas.FinishInput) -> int:
    """Learn from what changed since the last snapshot. Return the number of new commits."""
    gone = _live_anchors(actor, tree).filter(pk__in=payload.gone_anchors)
    outdate_anchors(gone, by_agent=actor.is_agent)
    settle_removals(tree)
    current = tree.sources.filter(replaced_at=None)
    fresh = current.filter(created_at__gt=tree.learned_at) if tree.learned_at else current
    for source in filter(has_learning_rule, fresh):
        learn_from_document(source, list(source.passages.all()))
    commits = store_commits(actor, tree, payload.commits)
    tree.learned_commit, tree.learned_at = payload.commit, timezone.now()
    tree.save()
    return commits


def _register(actor: Actor, key: str | None, aliases: Sequence[str] = ()) -> Repository | None:
    """Return the repository, adding it if it is new. Refuse one outside the task's scope."""
    resolve_scope(actor, ScopedInput(repository=key))
    return register_repository(actor.brain, key, aliases)


def _lock(actor: Actor, tree_id: UUID, *, or_as_manager: bool = False) -> Tree:
    """Lock and return a tree, if the actor may change it."""
    advisory_lock(Lock.TREE, tree_id)
    tree = access_tree(actor, tree_id)
    is_theirs = tree.repository is None and tree.author_id != actor.user.pk
    if is_theirs and not (or_as_manager and actor.can_manage):
        raise Forbidden("Only its own user may change an indexed folder.")
    if actor.is_agent and not tree.by_agent:
        raise Forbidden(
            "A person indexed this, so an agent token may not change it. Run `recollect login`."
        )
    return tree


def _live_anchors(actor: Actor, tree: Tree) -> QuerySet[Anchor]:
    if tree.repository is None:
        return Anchor.objects.none()
    claims = visible_claims(actor).filter(repository=tree.repository, status__in=RECALLED)
    return Anchor.objects.filter(claim__in=claims, is_gone=False)
