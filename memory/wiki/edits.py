"""Merge an edit of a page with the revisions that were saved after it began."""

from collections.abc import Container

from brains.core.actors import Actor
from brains.core.schemas import scrub_written
from brains.erasure.redaction import MARK
from memory.access import access_page
from memory.models import PageRevision
from memory.wiki import schemas
from memory.wiki.merging import compare_texts, merge_texts
from memory.wiki.selectors import revision_of

_TITLE = "title"


def merge_page(actor: Actor, payload: schemas.MergePageInput) -> schemas.MergedPageOutput:
    theirs = revision_of(access_page(actor, payload.id), payload.revision)
    return merge_edit(
        theirs,
        payload.base_revision,
        payload.title,
        scrub_written(payload.text),
        keep_mine=payload.keep_mine,
        keep_theirs=payload.keep_theirs,
    )


def merge_edit(
    theirs: PageRevision,
    base_revision: int,
    title: str,
    text: str,
    *,
    keep_mine: Container[str] = (),
    keep_theirs: Container[str] = (),
) -> schemas.MergedPageOutput:
    """Merge a title and a text, which began from `base_revision`, with a later revision."""
    base = intact_base(theirs, base_revision, f"{title}\n{text}")
    merge = merge_texts(base.text, text, theirs.text) if base else compare_texts(text, theirs.text)
    overlaps = [
        schemas.OverlapOutput(key=key, mine="\n".join(own), theirs="\n".join(other))
        for key, own, other in merge.overlaps
    ]
    old_title, their_title = base.source.title if base else None, theirs.source.title
    if title == old_title or (_TITLE in keep_theirs and _TITLE not in keep_mine):
        title = their_title
    elif their_title not in (title, old_title):
        overlaps.insert(0, schemas.OverlapOutput(key=_TITLE, mine=title, theirs=their_title))
    return schemas.MergedPageOutput(
        revision=theirs.source.version,
        author=theirs.source.author.username,
        title=title,
        text=merge.text(keep_mine, keep_theirs),
        overlaps=[o for o in overlaps if o.key not in keep_mine and o.key not in keep_theirs],
        erased=base is None,
    )


def intact_base(theirs: PageRevision, number: int, edit: str) -> PageRevision | None:
    """Return the revision that an edit began from, unless text has been erased from it since.

    The edit would then still hold that text, and a merge would take it for an addition.
    """
    revisions = PageRevision.objects.filter(page=theirs.page_id).select_related("source")
    base = revisions.filter(source__version=number).first()
    if base and f"{base.source.title}\n{base.text}".count(MARK) > edit.count(MARK):
        return None
    return base
