"""Marking the commits that a later one has undone."""

import re

from memory.claims.outdating import lose_citation
from memory.models import Claim, Passage, Source, Tree

# It ends the commit's title, so that whoever reads the message sees it too.
REVERTED = " (reverted)"

_BY_ID = re.compile(r"(?i)\breverts commit ([0-9a-f]{7,64})\b")
_BY_SUBJECT = re.compile(r'(?i)revert:? "(.+)"')
_PULL_REQUEST = re.compile(r" \(#\d+\)$")


def mark_reverted(tree: Tree, *, by_agent: bool) -> None:
    """Retitle them, and send what a rule learned from them to review. A revert can be reverted."""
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
                lose_citation(citation, by_agent=by_agent)
