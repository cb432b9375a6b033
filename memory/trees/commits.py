"""Store a snapshot's commit messages as sources, and mark those that were reverted."""

import re
from collections.abc import Sequence

from brains.core.actors import Actor
from memory.claims.anchors import anchor_to_files
from memory.claims.outdating import mark_citation_gone
from memory.documents.passages import passages_of_text
from memory.learning.documents import learn_from_document
from memory.models import Claim, Passage, Source, Tree
from memory.models.sources import REVERTED
from memory.search.index import update_link_keys
from memory.sources.services import draft_source, store_version
from memory.trees import schemas

_BY_ID = re.compile(r"(?i)\breverts commit ([0-9a-f]{7,64})\b")
_BY_SUBJECT = re.compile(r'(?i)revert:? "(.+)"')
_PULL_REQUEST = re.compile(r" \(#\d+\)$")


def store_commits(actor: Actor, tree: Tree, commits: Sequence[schemas.CommitInput]) -> int:
    """Store the new commit messages and learn from them. Return how many there were."""
    stored = tree.sources.filter(kind=Source.Kind.COMMIT, replaced_at=None)
    known = {source.ref: source for source in stored.filter(ref__in=[c.id for c in commits])}
    count = 0
    for commit in commits:
        previous, passages = known.get(commit.id), passages_of_text(commit.message)
        if not passages or (previous and previous.by_agent == actor.is_agent):
            continue
        for passage in passages:
            passage.at, passage.speaker, passage.line = commit.at, commit.author, None
        source = known[commit.id] = draft_source(
            actor,
            passages,
            kind=Source.Kind.COMMIT,
            title=f"Commit {commit.id[:7]}",
            ref=commit.id,
            tree=tree,
            repository=tree.repository,
        )
        store_version(source, passages, previous)
        for claim in learn_from_document(source, passages):
            anchor_to_files(claim, commit.paths)
            update_link_keys([claim])
        count += 1
    if count:
        _mark_reverted(tree, by_agent=actor.is_agent)
    return count


def _mark_reverted(tree: Tree, *, by_agent: bool) -> None:
    """Retitle reverted commits, and send what a rule learned from them to review.

    The newest is read first, because a revert can itself be reverted.
    """
    passages = Passage.objects.filter(
        source__tree=tree, source__kind=Source.Kind.COMMIT, source__replaced_at=None
    )
    messages: dict[Source, str] = {}
    for passage in passages.select_related("source").order_by("-source__created_at", "position"):
        messages[passage.source] = f"{messages.get(passage.source, '')}{passage.text}\n"

    ids: list[str] = []
    subjects: set[str] = set()
    for commit, message in messages.items():
        subject = _PULL_REQUEST.sub("", message.partition("\n")[0])
        is_reverted = commit.ref.startswith(tuple(ids)) or subject in subjects
        subjects.discard(subject)
        if not is_reverted:
            ids += (named := _BY_ID.findall(message))
            # A squashed pull request names what it reverts only by its subject.
            if not named and (quoted := _BY_SUBJECT.match(subject)):
                subjects.add(_PULL_REQUEST.sub("", quoted[1]))
        if is_reverted != commit.title.endswith(REVERTED):
            commit.title = commit.title.removesuffix(REVERTED) + REVERTED * is_reverted
            commit.save(update_fields=["title"])
            learned = commit.citations.filter(claim__origin=Claim.Proposer.RULE, is_gone=False)
            for citation in learned if is_reverted else ():
                mark_citation_gone(citation, by_agent=by_agent)
