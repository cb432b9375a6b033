"""Write wiki pages. Each revision is stored as the next version of the page's source."""

from uuid import UUID

from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import Invalid, StateConflict
from brains.core.schemas import scrub_written
from memory.access import access_page
from memory.claims.outdating import move_citations
from memory.documents.passages import passages_of_text
from memory.models import Page, PageLink, PageRevision, Passage, Source
from memory.models.pages import slug_of
from memory.sources.services import draft_source, retire_source, store_version, versions_of
from memory.wiki import schemas
from memory.wiki.markup import linked_slugs
from memory.wiki.selectors import describe_page, live_pages, revision_of

_SCRUBBED = "Something that looked like a secret, or was marked private, has been left out."


def create_page(actor: Actor, payload: schemas.CreatePageInput) -> schemas.SavedPageOutput:
    lock_wiki(actor.brain.pk)
    page = Page(brain=actor.brain, slug=slug_of(payload.title))
    _set_parent(actor, page, payload.parent)
    text = scrub_written(payload.text)
    _store_revision(actor, page, payload.title, text, previous=None)
    audit.record(actor, "page.create", page)
    return _saved(page, changed=True, scrubbed=text != payload.text)


def update_page(actor: Actor, payload: schemas.UpdatePageInput) -> schemas.SavedPageOutput:
    page = _lock_page(actor, payload.id)
    _require_live(page)
    newest = revision_of(page, None)
    title = payload.title or page.source.title
    text = newest.text if payload.text is None else scrub_written(payload.text)
    changed = (title, text) != (page.source.title, newest.text)
    if changed:
        _require_newest(page, payload.base_revision)
        if title != page.source.title:
            page.slug = slug_of(title)
        _store_revision(actor, page, title, text, previous=page.source, note=payload.note)
        audit.record(actor, "page.update", page, revision=page.source.version)
    return _saved(page, changed=changed, scrubbed=payload.text not in (None, text))


def restore_page(actor: Actor, payload: schemas.RestorePageInput) -> schemas.SavedPageOutput:
    """Store an old revision as the newest, and bring the page back if it was deleted."""
    page = _lock_page(actor, payload.id)
    old = revision_of(page, payload.revision)
    if payload.base_revision:
        _require_newest(page, payload.base_revision)
    was_deleted = bool(page.deleted_at)
    changed = was_deleted or old.source != page.source
    if changed:
        page.slug, page.deleted_at = old.slug, None
        note = f"Restored revision {payload.revision}"
        _store_revision(actor, page, old.source.title, old.text, previous=page.source, note=note)
        audit.record(actor, "page.restore", page, revision=payload.revision)
    if was_deleted:
        _take_children_back(page)
    return _saved(page, changed=changed)


def move_page(actor: Actor, payload: schemas.MovePageInput) -> schemas.PageOutput:
    page = _lock_page(actor, payload.id)
    _require_live(page)
    _set_parent(actor, page, payload.parent)
    page.lifted_from = None
    page.save(update_fields=["parent", "lifted_from"])
    audit.record(actor, "page.move", page, parent=payload.parent)
    return describe_page(page)


def delete_page(actor: Actor, payload: schemas.DeletePageInput) -> schemas.PageOutput:
    """Take a page out of the tree and out of recall. Its history stays until it is erased."""
    page = _lock_page(actor, payload.id)
    if not page.deleted_at:
        lift_children(page)
        page.deleted_at = timezone.now()
        page.save(update_fields=["deleted_at"])
        retire_source(page.source)
        move_citations(versions_of(page.source), by_agent=actor.is_agent)
        audit.record(actor, "page.delete", page)
    return describe_page(page)


def lift_children(page: Page) -> None:
    """Move a page's children to its parent.

    Deleted children move too, so that no page is ever restored under a deleted one.
    """
    page.children.filter(lifted_from=None).update(lifted_from=page)
    page.children.update(parent=page.parent_id)


def _take_children_back(page: Page) -> None:
    """Give a restored page its children back, unless they have moved or now lie above it."""
    ancestors, above = [], page.parent
    while above:
        ancestors.append(above.pk)
        above = above.parent
    page.lifted.exclude(pk__in=ancestors).update(parent=page)
    page.lifted.update(lifted_from=None)


def lock_wiki(brain_id: int) -> None:
    """Allow one writer at a time, since two sound moves could together make a cycle."""
    advisory_lock(Lock.WIKI, brain_id)


def store_links(page: Page, text: str) -> None:
    page.links.all().delete()
    PageLink.objects.bulk_create(PageLink(page=page, slug=slug) for slug in linked_slugs(text))


def _lock_page(actor: Actor, page_id: UUID) -> Page:
    lock_wiki(actor.brain.pk)
    return access_page(actor, page_id)


def _require_live(page: Page) -> None:
    if page.deleted_at:
        raise StateConflict("This page has been deleted. Restore it from its history first.")


def _require_newest(page: Page, base_revision: int) -> None:
    is_earlier = base_revision < page.source.version
    if is_earlier and not page.revisions.filter(source__version=base_revision).exists():
        raise StateConflict(
            f"Text has been erased from this page since you began from revision {base_revision}. "
            "Nothing was saved. Compare your text with the page as it is now, and take out what "
            "was erased before you try again."
        )
    if base_revision != page.source.version:
        raise StateConflict(
            f"This page has changed: you began from revision {base_revision}, and "
            f"{page.source.author.username} has saved revision {page.source.version}. "
            "Nothing was saved. Compare the two, then try again."
        )


def _set_parent(actor: Actor, page: Page, parent_id: UUID | None) -> None:
    parents = dict(live_pages(actor).values_list("pk", "parent"))
    if parent_id and parent_id not in parents:
        raise Invalid("parent: There is no such page in this Brain. It may have been deleted.")
    above = parent_id
    while above:
        if above == page.pk:
            raise Invalid("parent: A page cannot go under itself, or under one of its own pages.")
        above = parents[above]
    page.parent_id = parent_id


def _store_revision(
    actor: Actor, page: Page, title: str, text: str, *, previous: Source | None, note: str = ""
) -> None:
    if rival := live_pages(actor).filter(slug=page.slug).exclude(pk=page.pk).first():
        raise StateConflict(
            f"The page “{rival.source.title}” already has the address {page.slug}. "
            "Give one of the two another title, or edit that page instead."
        )
    # Only passages are indexed, so a page without text is found through one that is its title.
    passages = passages_of_text(text) or [Passage(kind=Passage.Kind.TEXT, text=title)]
    # The id, not the slug: citations copy a ref, and it must outlive a new title.
    ref = f"page:{page.pk}"
    source = draft_source(actor, passages, kind=Source.Kind.PAGE, title=title, ref=ref)
    store_version(source, passages, previous)
    page.source = source
    page.save()
    PageRevision.objects.create(source=source, page=page, slug=page.slug, text=text, note=note)
    store_links(page, text)
    move_citations(versions_of(source), by_agent=actor.is_agent)


def _saved(page: Page, *, changed: bool, scrubbed: bool = False) -> schemas.SavedPageOutput:
    warnings = [_SCRUBBED] if scrubbed else []
    return schemas.SavedPageOutput(**dict(describe_page(page)), changed=changed, warnings=warnings)
