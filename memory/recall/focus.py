"""Folders in recall: what belongs to another is left out, and the nearest one wins."""

from collections.abc import Sequence

from memory.folders import is_within
from memory.language.reversals import Relation, relate
from memory.recall.items import Found
from memory.recall.pool import Candidate
from memory.recall.question import Question
from memory.recall.schemas import Cut

_NEAR, _EACH_STEP = 0.15, 0.03


def focus_of(question: Question, folder: str) -> list[str]:
    """Return the places that the work is about: those that it names, and the session's folder."""
    named = [path.rstrip("/") for path in question.paths if "/" in path]
    return [*named, *filter(None, [folder])]


def weigh_folders(pool: Sequence[Candidate], question: Question, focus: Sequence[str]) -> None:
    for each in pool:
        if not each.folder:
            continue
        is_named = each.folder.rpartition("/")[2].casefold() in question.words
        # A path may be written from above the repository's root.
        if is_named or any(f"/{each.folder}/" in f"/{path}/" for path in focus):
            each.scores["folder"] = _NEAR + _EACH_STEP * each.folder.count("/")
            each.total += each.scores["folder"]
            each.cut = None if each.cut is Cut.OUTCLASSED else each.cut
        elif focus and not any(is_within(each.folder, path) for path in focus):
            each.cut = Cut.ELSEWHERE


def without_overridden(rows: Sequence[Found], focus: Sequence[str]) -> list[Found]:
    """Leave out the claims that one of a nearer folder contradicts."""
    nearer = [
        row.claim
        for row in rows
        if row.claim and row.claim.folder and any(is_within(p, row.claim.folder) for p in focus)
    ]
    return [
        row
        for row in rows
        if not any(
            row.claim
            and row.claim.folder != inner.folder
            and is_within(inner.folder, row.claim.folder)
            and relate(row.claim.text, inner.text) in (Relation.CONTRADICTS, Relation.REVERSES)
            for inner in nearer
        )
    ]
