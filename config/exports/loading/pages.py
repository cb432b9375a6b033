import re
from uuid import UUID

from brains.models import Brain
from config.exports import records
from config.exports.reading import Export, Place
from config.exports.references import References
from config.exports.storing import Rows, row_of
from memory.models import Page, PageRevision, Source
from memory.wiki.services import store_links

# Of ASCII, a slug has only these. Any other would break its address, or its file's name.
_SLUG = re.compile(r"(?:[a-z0-9-]|[^\x00-\x7f])+")

Placed = dict[UUID, tuple[Place, Page]]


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
