"""What erasure does to the wiki. Slugs and links are made from text, so they are made again."""

from collections.abc import Sequence
from uuid import UUID

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from brains.actors import Actor
from brains.blotting import blot_out, without
from brains.erasure import Erasure
from brains.errors import Forbidden
from memory.models import Page, PageLink, PageRevision, Source
from memory.models.pages import SLUG_CHARACTERS
from memory.wiki.services import lift_children, store_links
from memory.wiki.slugs import slug_of


def history_of(actor: Actor, source_id: UUID) -> Q:
    """If the source is a page's, the revisions of that page that the actor may erase."""
    revisions = PageRevision.objects.filter(page__revisions=source_id)
    if not actor.can_manage:
        revisions = revisions.filter(source__author=actor.user)
    return Q(pk__in=revisions.values("source"))


def release(actor: Actor, source: Source) -> Q | None:
    """A page goes whole with its newest revision: take it out of the tree, and name its sources."""
    page = Page.objects.filter(source=source).first()
    if page is None:
        return None
    if not actor.can_manage and page.revisions.exclude(source__author=actor.user).exists():
        raise Forbidden(
            "Others have written revisions of this page, so erasing it needs a manager. "
            "You can delete it, or edit it and then erase your earlier revision."
        )
    lift_children(page)
    return Q(pk__in=list(page.revisions.values_list("source", flat=True)))


def step_back(sources: QuerySet[Source]) -> None:
    """In older data, a revision that was erased by itself may be its page's newest.

    The page is then deleted rather than erased, so that its history can bring it back.
    """
    for page in Page.objects.filter(source__in=sources):
        page.refresh_from_db()  # It may have been lifted.
        lift_children(page)
        if left := page.revisions.exclude(source__in=sources).order_by("source__version").last():
            page.source, page.slug = left.source, left.slug
            page.deleted_at = page.deleted_at or timezone.now()
            page.save()
            store_links(page, left.text)


def blot_out_pages(
    erasure: Erasure, literal: str, sources: QuerySet[Source], renamed: Sequence[Source]
) -> None:
    revisions = PageRevision.objects.filter(source__in=sources)
    reworded = blot_out(revisions, literal, "text", "note")
    changed = {revision.page_id for revision in reworded}
    # An editor that is open still holds the text. A new number makes its save a conflict.
    altered = [row.pk for row in (*reworded, *renamed)]
    Source.objects.filter(pk__in=altered, page__isnull=False).update(version=F("version") + 1)
    misnamed = revisions.filter(Q(source__in=renamed) | Q(slug__icontains=literal))
    for revision in misnamed.select_related("source"):
        revision.slug = slug_of(without(slug_of(revision.source.title), literal))
        revision.save(update_fields=["slug"])
        changed.add(revision.page_id)
    for page in Page.objects.filter(pk__in=changed).select_related("source__page_revision"):
        newest = page.source.page_revision
        others = Page.objects.filter(brain=page.brain_id, deleted_at=None).exclude(pk=page.pk)
        if others.filter(slug=newest.slug).exists():
            # Two titles may have differed only in what was erased.
            newest.slug = f"{newest.slug[: SLUG_CHARACTERS - 9]}-{page.pk.hex[:8]}"
            newest.save(update_fields=["slug"])
        page.slug = newest.slug
        page.save(update_fields=["slug"])
        store_links(page, newest.text)
    PageLink.objects.filter(page__source__in=sources, slug__icontains=literal).delete()
    erasure.counts["pages"] += len(changed - erasure.reworded)
    erasure.reworded |= changed
