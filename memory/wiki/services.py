"""Write wiki pages. Each revision is stored as the next version of the page's source."""

from itertools import chain, count
from uuid import UUID

from django.db.models import F, Func, QuerySet, Value
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import StateConflict, invalid_argument
from brains.core.schemas import scrub_written
from memory.claims.outdating import move_citations
from memory.documents.passages import passages_of_text
from memory.models import Page, PageLink, PageRevision, Passage, Source
from memory.models.pages import NAME_IN_SLUG, NUMBER_SIGN, name_in, slug_of
from memory.sources.services import draft_source, retire_source, store_version, versions_of
from memory.wiki import markup, schemas
from memory.wiki.attachments import adopt_uploads, bring_back, index_attachments
from memory.wiki.edits import intact_base, merge_edit
from memory.wiki.linking import readings_of
from memory.wiki.locks import lock_live_page, lock_page, lock_wiki
from memory.wiki.merging import follow_line
from memory.wiki.selectors import check_parent, describe_page, revision_of
from memory.wiki.tree import path_to
from memory.wiki.upkeep.checking import carry_marks, request_check

SCRUBBED = "Something that looked like a secret, or was marked private, has been left out."
_FORMER_PARENTS_KEPT = 20


def create_page(actor: Actor, payload: schemas.CreatePageInput) -> schemas.SavedPageOutput:
    page = add_page(actor, payload)
    text = page.source.page_revision.text
    adopt_uploads(actor, page, markup.files_named_in(text))
    return _saved(page, changed=True, scrubbed=text != payload.text)


def add_page(actor: Actor, payload: schemas.CreatePageInput) -> Page:
    """Store a new page. Unlike `create_page`, this leaves the actor's waiting uploads alone."""
    lock_wiki(actor.brain.pk)
    page = Page(brain=actor.brain)
    _set_parent(actor, page, payload.parent)
    _set_slug(page, slug_of(payload.title))
    _store_revision(actor, page, payload.title, scrub_written(payload.text), previous=None)
    audit.record(actor, "page.create", page)
    return page


def update_page(actor: Actor, payload: schemas.UpdatePageInput) -> schemas.SavedPageOutput:
    page = lock_live_page(actor, payload.id)
    newest = revision_of(page, None)
    present = (page.source.title, newest.text)
    title = payload.title or page.source.title
    text = newest.text if payload.text is None else scrub_written(payload.text)
    scrubbed = payload.text not in (None, text)
    is_stale = (title, text) != present and payload.base_revision != page.source.version
    if is_stale:
        title, text = _merge_or_refuse(newest, payload, title, text)
    if changed := (title, text) != present:
        if slug_of(title) != slug_of(page.source.title):
            _set_slug(page, slug_of(title))
        _store_revision(actor, page, title, text, previous=page.source, note=payload.note)
        audit.record(actor, "page.update", page, revision=page.source.version)
    return _saved(page, changed=changed, scrubbed=scrubbed, merged=is_stale)


def tick_task(actor: Actor, payload: schemas.TickTaskInput) -> schemas.SavedPageOutput:
    """Set one task's box in the newest revision, wherever other edits have moved its line."""
    page = lock_live_page(actor, payload.id)
    newest = revision_of(page, None).text
    seen = page.revisions.filter(source__version=payload.revision).first()
    before, now = markup.tasks_in(seen.text if seen else ""), markup.tasks_in(newest)
    if seen and payload.line - 1 not in before.indexes:
        raise invalid_argument(
            "line", f"Line {payload.line} of revision {payload.revision} is not a task."
        )
    index = follow_line(before.unticked(), now.unticked(), payload.line - 1)
    if index is None or index not in now.indexes:
        raise StateConflict("That task has been changed or removed. Read the page again.")
    edit = schemas.UpdatePageInput(
        id=page.pk,
        base_revision=page.source.version,
        text=now.text_with(index, done=payload.done),
        note="Ticked a task" if payload.done else "Unticked a task",
    )
    return update_page(actor, edit)


def restore_page(actor: Actor, payload: schemas.RestorePageInput) -> schemas.SavedPageOutput:
    """Store an old revision as the newest, and bring the page back if it was deleted."""
    page = lock_page(actor, payload.id)
    old = revision_of(page, payload.revision)
    if payload.base_revision not in (None, page.source.version):
        raise _changed_meanwhile(page.source, payload.base_revision)
    was_deleted = bool(page.deleted_at)
    changed = was_deleted or old.source != page.source
    if changed:
        if was_deleted or name_in(old.slug) != name_in(page.slug):
            _set_slug(page, old.slug)
        page.deleted_at = None
        note = f"Restored revision {payload.revision}"
        _store_revision(actor, page, old.source.title, old.text, previous=page.source, note=note)
        bring_back(actor, page, markup.files_named_in(old.text))
        audit.record(actor, "page.restore", page, revision=payload.revision)
    if was_deleted:
        page.lifted.exclude(pk__in=[node.id for node in path_to(actor, page.pk)]).update(
            parent=page
        )
        page.lifted.update(lifted_from=None)
    return _saved(page, changed=changed)


def move_page(actor: Actor, payload: schemas.MovePageInput) -> schemas.PageOutput:
    page = lock_live_page(actor, payload.id)
    left = page.parent_id
    _set_parent(actor, page, payload.parent)
    if left != payload.parent:
        _require_free_name(page, name_in(page.slug))
        page.former_parents = [*page.former_parents, *filter(None, [left])][-_FORMER_PARENTS_KEPT:]
    page.lifted_from = None
    page.save(update_fields=["parent", "former_parents", "lifted_from"])
    audit.record(actor, "page.move", page, parent=payload.parent)
    return describe_page(page)


def delete_page(actor: Actor, payload: schemas.DeletePageInput) -> schemas.PageOutput:
    """Take a page out of the tree and out of recall. Its history stays until it is erased."""
    page = lock_page(actor, payload.id)
    if not page.deleted_at:
        lift_children(page)
        page.deleted_at = timezone.now()
        page.save(update_fields=["deleted_at"])
        retire_source(page.source)
        move_citations(versions_of(page.source), by_agent=actor.is_agent)
        index_attachments(page)
        audit.record(actor, "page.delete", page)
    return describe_page(page)


def lift_children(page: Page) -> None:
    """Move a page's children to its parent.

    Deleted children move too, so that no page is ever restored under a deleted one.
    """
    page.children.filter(lifted_from=None).update(lifted_from=page)
    field = Page._meta.get_field("former_parents")
    left = Func(F("former_parents"), Value(page.pk), function="array_append", output_field=field)
    page.children.update(parent=page.parent_id, former_parents=left)


def store_links(page: Page, text: str) -> None:
    """Store the links of a page's new text, and have the code that it names checked."""
    request_check(page)
    page.links.all().delete()
    PageLink.objects.bulk_create(
        PageLink(page=page, slug=name, target=link)
        for link in markup.links_in(text)
        for name in {reference.name for reference, _ in readings_of(link)}
    )


def free_slug(page: Page, wanted: str) -> str:
    """Return the wanted slug or, if another page has it, the first free one of the same name."""
    name = name_in(wanted)
    taken = set(_namesakes(page, name).values_list("slug", flat=True))
    slugs = chain([wanted, name], (f"{name}{NUMBER_SIGN}{number}" for number in count(2)))
    return next(slug for slug in slugs if slug not in taken)


def _namesakes(page: Page, name: str) -> QuerySet[Page]:
    others = Page.objects.filter(brain=page.brain_id, deleted_at=None).exclude(pk=page.pk)
    return others.alias(name=NAME_IN_SLUG).filter(name=name)


def _set_slug(page: Page, wanted: str) -> None:
    _require_free_name(page, name_in(wanted))
    page.slug = free_slug(page, wanted)


def _require_free_name(page: Page, name: str) -> None:
    if rival := _namesakes(page, name).filter(parent=page.parent_id).first():
        raise StateConflict(
            f"The page “{rival.source.title}” already has that title in the same place. Give one "
            "of the two another title or another parent, or edit that page instead."
        )


def _set_parent(actor: Actor, page: Page, parent_id: UUID | None) -> None:
    check_parent(actor, parent_id)
    if parent_id and any(node.id == page.pk for node in path_to(actor, parent_id)):
        raise invalid_argument(
            "parent", "A page cannot go under itself, or under one of its own pages."
        )
    page.parent_id = parent_id


def _merge_or_refuse(
    newest: PageRevision, payload: schemas.UpdatePageInput, title: str, text: str
) -> tuple[str, str]:
    """Return the title and text of an edit that began from another revision, once merged."""
    base = payload.base_revision
    if base > newest.source.version:
        raise _changed_meanwhile(newest.source, base)
    if not intact_base(newest, base, f"{title}\n{text}"):
        raise StateConflict(
            f"Text has been erased from this page since you began from revision {base}. "
            "Nothing was saved. Compare your text with the page as it is now, and take out what "
            "was erased before you try again."
        )
    merged = merge_edit(newest, base, title, text) if payload.merge else None
    if merged is None or merged.overlaps:
        raise _changed_meanwhile(newest.source, base)
    try:
        return merged.title, schemas.as_page_text(merged.text)
    except ValueError as error:
        raise invalid_argument(
            "text", f"Merged with revision {merged.revision}, it is too long. {error}."
        ) from None


def _changed_meanwhile(newest: Source, base_revision: int | None) -> StateConflict:
    return StateConflict(
        f"This page has changed: you began from revision {base_revision}, and "
        f"{newest.author.username} has saved revision {newest.version}. "
        "Nothing was saved. Compare the two, then try again."
    )


def _store_revision(
    actor: Actor, page: Page, title: str, text: str, *, previous: Source | None, note: str = ""
) -> None:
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
    carry_marks(page)
    move_citations(versions_of(source), by_agent=actor.is_agent)


def _saved(
    page: Page, *, changed: bool, scrubbed: bool = False, merged: bool = False
) -> schemas.SavedPageOutput:
    return schemas.SavedPageOutput(
        **dict(describe_page(page)),
        changed=changed,
        merged=merged,
        warnings=[SCRUBBED] if scrubbed else [],
    )
