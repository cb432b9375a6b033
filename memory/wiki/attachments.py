"""Attach files to wiki pages. Each file is a source, so it is searched, cited and erased as one.

A page's text names its files, as in `![Plan](plan.png)`, so a name is used once on a page.
"""

import base64
from collections.abc import Set
from datetime import timedelta
from itertools import count
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field, InstanceOf

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import NotFound, StateConflict
from memory.access import access_attachment, access_page, visible_attachments
from memory.claims.outdating import move_citations
from memory.links import link_to
from memory.llm.backlog import queue_windows
from memory.models import Attachment, Page, Source
from memory.search import index
from memory.sources.schemas import decode_base64
from memory.sources.services import draft_source, retire_source, store_version
from memory.wiki import schemas
from memory.wiki.files import PreparedFile, address_of, key_of, prepare_file
from memory.wiki.locks import lock_live_page, lock_wiki

MOST_ATTACHMENTS = 500
# An upload waits for its page as long as the browser keeps the draft that names it.
UPLOADS_WAIT = timedelta(days=30)


class _PreparedInput(schemas.AddAttachmentInput):
    file: InstanceOf[PreparedFile] = Field(exclude=True)


def read_upload(actor: Actor, payload: schemas.AddAttachmentInput) -> schemas.AddAttachmentInput:
    """Convert the file for `add_attachment`, before its transaction begins."""
    if payload.page:
        access_page(actor, payload.page)
    file = prepare_file(payload.filename, decode_base64(payload.content_base64))
    return _PreparedInput(**dict(payload), file=file)


def add_attachment(
    actor: Actor, payload: schemas.AddAttachmentInput
) -> schemas.AddedAttachmentOutput:
    assert isinstance(payload, _PreparedInput)
    lock_wiki(actor.brain.pk)
    page = lock_live_page(actor, payload.page) if payload.page else None
    described = describe_attachment(attach_file(actor, page, payload.file))
    return schemas.AddedAttachmentOutput(**dict(described), warnings=payload.file.warnings)


def attach_file(actor: Actor, page: Page | None, file: PreparedFile) -> Attachment:
    """Store a file on a page, under the wiki's lock. Without a page, it waits for a new one.

    If the page has another file of that name, this one's name gains a number. If it has this very
    file, that attachment is returned.
    """
    others = attachments_of(actor, page)
    taken = {key_of(each.source.title): each for each in others}
    # Two drafts of one user cannot share an upload, since each takes its own to its page.
    copies = others.filter(size=len(file.content), content=file.content) if page else others.none()
    name = _name_among(file.name, taken.keys() - {key_of(each.source.title) for each in copies})
    if page and (same := taken.get(key_of(name))):
        bring_back(actor, page, {key_of(name)})
        return access_attachment(actor, same.pk)
    if len(taken) >= MOST_ATTACHMENTS:
        raise StateConflict(
            f"A page holds {MOST_ATTACHMENTS} attachments at most, removed ones included. "
            "Erase some, or use another page."
        )
    source = draft_source(actor, file.passages, kind=Source.Kind.ATTACHMENT, title=name, path=name)
    store_version(source, file.passages, None)
    if page is None:
        retire_source(source)
    attachment = Attachment.objects.create(
        source=source,
        page=page,
        media_type=file.media_type,
        size=len(file.content),
        content=file.content,
        text=file.text,
    )
    audit.record(actor, "attachment.add", source, page=page.pk if page else None)
    return attachment


def remove_attachment(
    actor: Actor, payload: schemas.RemoveAttachmentInput
) -> schemas.AttachmentOutput:
    lock_wiki(actor.brain.pk)
    attachment = access_attachment(actor, payload.id)
    if not attachment.removed_at:
        attachment.removed_at = timezone.now()
        attachment.save(update_fields=["removed_at"])
        if attachment.page:
            index_attachments(attachment.page)
        audit.record(actor, "attachment.remove", attachment.source, page=attachment.page_id)
    return describe_attachment(attachment)


def adopt_uploads(actor: Actor, page: Page, keys: Set[str]) -> None:
    """Give a new page those of its author's waiting uploads that have these keys."""
    waiting = attachments_of(actor, None).filter(removed_at=None)
    if named := [each.pk for each in waiting if key_of(each.source.title) in keys]:
        Attachment.objects.filter(pk__in=named).update(page=page)
        index_attachments(page)


def bring_back(actor: Actor, page: Page, keys: Set[str]) -> None:
    """Return to a page those of its removed files that have these keys."""
    for attachment in attachments_of(actor, page).exclude(removed_at=None):
        if key_of(attachment.source.title) in keys:
            attachment.removed_at = None
            attachment.save(update_fields=["removed_at"])
            audit.record(actor, "attachment.restore", attachment.source, page=page.pk)
    index_attachments(page)


def index_attachments(page: Page) -> None:
    """Put a page's files into recall, or take them out if they are removed or it is deleted."""
    changed = []
    for attachment in page.attachments.select_related("source"):
        source, is_shown = attachment.source, not (page.deleted_at or attachment.removed_at)
        if is_shown == (source.replaced_at is None):
            continue
        changed.append(source.pk)
        if is_shown:
            _reinstate(source)
        else:
            retire_source(source)
    for source_id in changed:
        move_citations(Source.objects.filter(pk=source_id), by_agent=False)


def discard_abandoned_uploads() -> None:
    """Delete the uploads whose page was never created."""
    old = Source.objects.filter(created_at__lt=timezone.now() - UPLOADS_WAIT)
    abandoned = old.filter(kind=Source.Kind.ATTACHMENT, attachment__page=None)
    for brain_id in set(abandoned.values_list("brain", flat=True)):
        with transaction.atomic():
            lock_wiki(brain_id)
            abandoned.filter(brain=brain_id).delete()


def list_attachments(
    actor: Actor, payload: schemas.ListAttachmentsInput
) -> schemas.AttachmentsOutput:
    attachments = attachments_of(actor, access_page(actor, payload.page))
    chosen = attachments.filter(removed_at__isnull=not payload.removed)
    return schemas.AttachmentsOutput(items=[describe_attachment(each) for each in chosen])


def fetch_attachment(
    actor: Actor, payload: schemas.FetchAttachmentInput
) -> schemas.FetchedAttachmentOutput:
    attachment = access_attachment(actor, payload.id)
    encoded = base64.b64encode(content_of(attachment)).decode()
    described = describe_attachment(attachment)
    return schemas.FetchedAttachmentOutput(**dict(described), content_base64=encoded)


def content_of(attachment: Attachment) -> bytes:
    if not attachment.size:
        raise NotFound("This file held text that was erased, so it was erased too.")
    return bytes(attachment.content)


def attachments_of(actor: Actor, page: Page | None) -> QuerySet[Attachment]:
    """Select a page's files, removed ones too. Without a page, select the actor's uploads."""
    return visible_attachments(actor).filter(page=page).order_by("source__created_at")


def describe_attachment(attachment: Attachment) -> schemas.AttachmentOutput:
    source = attachment.source
    label = f"![{PurePosixPath(source.title).stem}]" if attachment.is_image else f"[{source.title}]"
    return schemas.AttachmentOutput(
        id=attachment.pk,
        page=attachment.page_id,
        name=source.title,
        media_type=attachment.media_type,
        size=attachment.size,
        markdown=f"{label}({address_of(source.title)})",
        author=source.author.username,
        created_at=source.created_at,
        removed_at=attachment.removed_at,
        url=link_to(attachment),
    )


def _name_among(name: str, taken: Set[str]) -> str:
    """Return the name, with a number if its key is taken."""
    if key_of(name) not in taken:
        return name
    path = PurePosixPath(name)
    # Shortened, since a key keeps only the start of a long name.
    numbered = (f"{path.stem[:140]}-{number}{path.suffix}" for number in count(2))
    return next(each for each in numbered if key_of(each) not in taken)


def _reinstate(source: Source) -> None:
    source.replaced_at = None
    source.save(update_fields=["replaced_at"])
    passages = list(source.passages.all())
    index.reindex_passages([passage.pk for passage in passages])
    queue_windows(source, passages)
