"""Import pages. All converting comes first, and one transaction then stores the result."""

import io
from collections import Counter
from dataclasses import dataclass, field

from pydantic import Field, InstanceOf

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Invalid, StateConflict, TooLarge
from brains.core.schemas import scrub_written
from memory.access import access_page
from memory.links import link_to
from memory.models import Page
from memory.sources.schemas import decode_base64
from memory.wiki import markup
from memory.wiki.attachments import attach_file, attachments_of, bring_back, remove_attachment
from memory.wiki.files import PreparedFile, key_of, prepare_file
from memory.wiki.importing import schemas
from memory.wiki.importing.converting import Converter, Draft, File
from memory.wiki.importing.documents import Format
from memory.wiki.importing.matching import Matcher
from memory.wiki.importing.outline import Outline
from memory.wiki.locks import lock_wiki
from memory.wiki.schemas import CreatePageInput, RemoveAttachmentInput, UpdatePageInput
from memory.wiki.selectors import check_parent
from memory.wiki.services import add_page, update_page
from memory.wiki.tree import path_to
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import is_prose
from recollect_client._shared.page_files import MOST_BYTES, Folder, read_zip

_UNUSED = "No page links to it."
_NOT_MARKDOWN = "It is not Markdown, and no page links to it."


@dataclass
class _Converted:
    draft: Draft
    # The files that its page lacks: those in the zip, and those that the caller will send.
    prepared: list[PreparedFile] = field(default_factory=list)
    awaited: list[File] = field(default_factory=list)


@dataclass
class _Batch:
    pages: list[_Converted]
    skipped: dict[str, str]
    total: int


class _ConvertedInput(schemas.ImportPagesInput):
    batch: InstanceOf[_Batch] = Field(exclude=True)


def convert_pages(actor: Actor, payload: schemas.ImportPagesInput) -> schemas.ImportPagesInput:
    """Convert the pages and their files for `import_pages`, before its transaction begins."""
    check_parent(actor, payload.parent)
    packed = io.BytesIO(decode_base64(payload.zip_base64, "zip_base64"))
    try:
        batch = _convert(actor, payload, read_zip(packed))
    except RecollectError as error:
        raise (TooLarge if error.code == "too_large" else Invalid)(error.message) from None
    return _ConvertedInput(**dict(payload), batch=batch)


def import_pages(actor: Actor, payload: schemas.ImportPagesInput) -> schemas.ImportedPagesOutput:
    assert isinstance(payload, _ConvertedInput)
    if not payload.preview:
        lock_wiki(actor.brain.pk)
        check_parent(actor, payload.parent)
    batch, matcher = payload.batch, Matcher(actor, payload.parent)
    items = [_import_page(actor, matcher, each, payload.preview) for each in batch.pages]
    counts = Counter(item.outcome for item in items)
    if not payload.preview and (counts["created"] or counts["updated"]):
        changes = {"created": counts["created"], "updated": counts["updated"]}
        audit.record(actor, "page.import", actor.brain, parent=payload.parent, **changes)
    end = payload.start + len(items)
    return schemas.ImportedPagesOutput(
        preview=payload.preview,
        created=counts["created"],
        updated=counts["updated"],
        unchanged=counts["unchanged"],
        kept=counts["kept"],
        items=items,
        skipped=[
            schemas.SkippedFileOutput(path=scrub_written(path), reason=reason)
            for path, reason in sorted(batch.skipped.items())
        ],
        total=batch.total,
        next=end if end < batch.total else None,
    )


def _convert(actor: Actor, payload: schemas.ImportPagesInput, folder: Folder) -> _Batch:
    outline = Outline(folder, {file.path: file.sha256 for file in payload.other_files})
    matcher = Matcher(actor, payload.parent)
    above = tuple(node.title for node in path_to(actor, payload.parent))
    others = matcher.other_paths({document.name for document in outline.documents})
    converter = Converter(outline, above, others)
    pages, size = [], 0
    for document in outline.documents[payload.start :][: payload.limit]:
        attached = matcher.attached_to(document)
        page = _Converted(converter.convert(document, attached))
        if not payload.preview and matcher.judge(document, page.draft.text).outcome != "kept":
            _prepare_files(page, folder, set(attached))
        # Each page gets its own copy of a file that several show.
        size += sum(len(file.content) for file in page.prepared)
        if size > MOST_BYTES:
            raise TooLarge(f"These pages' files pass {MOST_BYTES >> 20} MiB. Give a lower `limit`.")
        pages.append(page)
    unused = outline.digests.keys() - {file.path for page in pages for file in page.draft.files}
    skipped = {path: _NOT_MARKDOWN if is_prose(path) else _UNUSED for path in unused}
    return _Batch(pages, skipped | outline.skipped, len(outline.documents))


def _prepare_files(page: _Converted, folder: Folder, attached: set[str]) -> None:
    for file in page.draft.files:
        if key_of(file.name) in attached:
            continue
        if file.path and file.path not in folder.files:
            page.awaited.append(file)
            continue
        try:
            content = folder.files[file.path]() if file.path else file.content
            page.prepared.append(prepare_file(file.name, content))
        except (Invalid, TooLarge) as refusal:
            page.draft.notes.add(refusal.message)


def _import_page(
    actor: Actor, matcher: Matcher, converted: _Converted, preview: bool
) -> schemas.ImportedPageOutput:
    document, text, _, notes = converted.draft
    outcome, page, reason = matcher.judge(document, text)
    if page and outcome == "updated" and page.source.title != document.title:
        notes.add(f"It takes the place of “{page.source.title}”, which came from the same path.")
    if outcome != "kept" and not preview:
        if outcome != "unchanged":
            page = _save(actor, matcher, converted.draft, page)
        assert page
        if outcome != "unchanged" or (page.import_key and document.format is not Format.FOLDER):
            matcher.remember(document, page)
        _attach_files(actor, page, converted)
    awaited = [] if outcome == "kept" else converted.awaited
    return schemas.ImportedPageOutput(
        path=scrub_written(document.path),
        title=document.title,
        folders=[above.title for above in document.lineage()[:-1]],
        outcome=outcome,
        id=page.pk if page else None,
        url=link_to(page) if page else None,
        notes=[reason] if reason else notes.listed(),
        awaited=[schemas.AwaitedFileOutput(path=file.path, name=file.name) for file in awaited],
    )


def _save(actor: Actor, matcher: Matcher, draft: Draft, page: Page | None) -> Page:
    title, text = draft.document.title, draft.text
    if page is None:
        parent = matcher.parent_of(draft.document)
        return add_page(actor, CreatePageInput(title=title, text=text, parent=parent))
    named = {key_of(file.name) for file in draft.files}
    named_before = markup.files_named_in(page.source.page_revision.text)
    base = page.source.version
    update_page(
        actor,
        UpdatePageInput(id=page.pk, base_revision=base, title=title, text=text, note="Imported"),
    )
    for attachment in attachments_of(actor, page).filter(removed_at=None):
        if key_of(attachment.source.title) in named_before - named:
            remove_attachment(actor, RemoveAttachmentInput(id=attachment.pk))
    bring_back(actor, page, named - named_before)
    return access_page(actor, page.pk)


def _attach_files(actor: Actor, page: Page, converted: _Converted) -> None:
    for file in converted.prepared:
        try:
            attach_file(actor, page, file)
        except StateConflict as refusal:
            converted.draft.notes.add(refusal.message)
        for warning in file.warnings:
            converted.draft.notes.add(f"{file.name}: {warning}")
