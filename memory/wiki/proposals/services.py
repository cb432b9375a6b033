"""Propose a page or an edit, and accept or decline it."""

from typing import Any
from uuid import UUID

from django.utils import timezone

from brains import audit
from brains.core.actors import Actor, Surface
from brains.core.errors import NotFound, StateConflict, invalid_argument
from brains.core.invisible import NEEDED_IN_PROSE, spell_invisible
from brains.core.operation import parse
from brains.core.schemas import scrub_written
from memory.models import Page, PageRevision, Proposal
from memory.models.pages import NAME_IN_SLUG, slug_of
from memory.wiki.edits import intact_base
from memory.wiki.locks import lock_live_page, lock_wiki
from memory.wiki.proposals import schemas
from memory.wiki.proposals.access import WAITING, access_proposal
from memory.wiki.proposals.selectors import describe_proposal, live_parent_of, merge_proposal
from memory.wiki.schemas import CreatePageInput, SavedPageOutput, UpdatePageInput, as_page_text
from memory.wiki.selectors import check_parent, live_pages, revision_of
from memory.wiki.services import SCRUBBED, create_page, update_page

# How many may wait in a Brain, from one user and from all.
MOST_FROM_A_USER = 20
MOST_IN_A_BRAIN = 200
_HISTORY_NOTE_CHARACTERS = 200


def propose(actor: Actor, payload: schemas.ProposeInput) -> schemas.ProposedOutput:
    lock_wiki(actor.brain.pk)
    page = lock_live_page(actor, payload.id) if payload.id else _page_titled(actor, payload)
    base = _revision_read(page, payload) if page else None
    written = _apply(payload, base)
    proposal = Proposal(
        brain=actor.brain,
        title=payload.title or "",
        text=_within_limit(scrub_written(written)),
        note=payload.note,
        author=actor.user,
        by_agent=actor.is_agent or actor.surface is Surface.MCP,
        task=actor.task_scope.task if actor.task_scope else None,
    )
    if base:
        _base_on(proposal, base, payload)
    else:
        proposal.parent_id = payload.parent
    is_retitled = not base or proposal.title != base.source.title
    if is_retitled and spell_invisible(proposal.title, keep=NEEDED_IN_PROSE) != proposal.title:
        raise invalid_argument(
            "title", "It has invisible characters, which nobody could review. Remove them."
        )
    if not (stored := _earlier_copy(proposal)):
        _require_room(actor)
        proposal.save()
        audit.record(actor, "page.propose", proposal, page=proposal.page_id)
    warnings = [SCRUBBED] if proposal.text != written else []
    return schemas.ProposedOutput(**dict(describe_proposal(stored or proposal)), warnings=warnings)


def accept_proposal(actor: Actor, payload: schemas.AcceptProposalInput) -> SavedPageOutput:
    """Save a proposal as the actor's own revision, which is what makes it evidence."""
    proposal = _lock_open(actor, payload.id)
    if proposal.page_id:
        saved = update_page(actor, parse(UpdatePageInput, _as_edit(actor, proposal, payload)))
    else:
        saved = create_page(actor, parse(CreatePageInput, _as_new_page(proposal, payload)))
    if saved.changed:
        _credit(proposal, saved, payload.note or proposal.note)
    proposal.page_id, proposal.result_id = saved.id, saved.source
    _decide(actor, proposal, Proposal.Status.ACCEPTED)
    audit.record(actor, "proposal.accept", proposal, page=saved.id, revision=saved.revision)
    return saved


def decline_proposal(actor: Actor, payload: schemas.DeclineProposalInput) -> schemas.ProposalOutput:
    proposal = _lock_open(actor, payload.id)
    _decide(actor, proposal, Proposal.Status.DECLINED)
    audit.record(actor, "proposal.decline", proposal)
    return describe_proposal(proposal)


def _page_titled(actor: Actor, payload: schemas.ProposeInput) -> Page | None:
    """Return the one page that has the payload's title, or None if it would be new."""
    check_parent(actor, payload.parent)
    named = live_pages(actor).alias(name=NAME_IN_SLUG).filter(name=slug_of(payload.title or ""))
    found = list((named.filter(parent=payload.parent) if payload.parent else named)[:2])
    if len(found) > 1:
        raise invalid_argument(
            "title", "Several pages have it. Give the `id` that page.inspect shows."
        )
    if not found and (payload.old or payload.base_revision):
        raise NotFound("No page has that title. Give the `id` that page.inspect shows.")
    return found[0] if found else None


def _revision_read(page: Page, payload: schemas.ProposeInput) -> PageRevision:
    try:
        return revision_of(page, payload.base_revision)
    except NotFound:
        raise StateConflict(
            f"This page has no revision {payload.base_revision}. Read the page again."
        ) from None


def _apply(payload: schemas.ProposeInput, base: PageRevision | None) -> str:
    """Return the whole text that is proposed."""
    if not (base and payload.old):
        text = payload.text
    elif (start := base.text.find(payload.old)) < 0:
        raise invalid_argument(
            "old",
            f"Revision {base.source.version} does not have that text. Copy it exactly from "
            "page.inspect, with its Markdown and line breaks.",
        )
    elif base.text.find(payload.old, start + 1) >= 0:
        raise invalid_argument(
            "old", "The page has that text more than once. Include more of what is near."
        )
    else:
        text = base.text.replace(payload.old, payload.text)
    return _within_limit(text)


def _within_limit(text: str) -> str:
    try:
        text = as_page_text(text)
    except ValueError as error:
        raise invalid_argument("text", f"{error}.") from None
    if not text:
        raise invalid_argument("text", "The page would be empty. Only a person can delete one.")
    return text


def _base_on(proposal: Proposal, base: PageRevision, payload: schemas.ProposeInput) -> None:
    """Make a proposal an edit of this revision."""
    proposal.page, proposal.base = base.page, base.source
    proposal.is_base_assumed = not (payload.old or payload.base_revision)
    if not (payload.id and payload.title):
        proposal.title = base.source.title
    if (proposal.title, proposal.text) == (base.source.title, base.text):
        raise invalid_argument(
            "text", "The page already says that, so there is nothing to propose."
        )
    edit = f"{proposal.title}\n{proposal.text}"
    may_be_stale = proposal.is_base_assumed or base.source.replaced_at
    if may_be_stale and not intact_base(base, base.source.version, edit):
        raise StateConflict(
            "Text has been erased from this page. Read it again, and give its `base_revision`."
        )


def _earlier_copy(proposal: Proposal) -> Proposal | None:
    """Return the same user's open proposal of the same change. Refuse one that was declined."""
    fields = ("brain", "author", "base", "parent", "title", "text")
    same = Proposal.objects.filter(**{name: getattr(proposal, name) for name in fields})
    if same.filter(status=Proposal.Status.DECLINED).exists():
        raise StateConflict("A person has declined this very change. Do not propose it again.")
    return same.filter(status=Proposal.Status.OPEN).first()


def _require_room(actor: Actor) -> None:
    waiting = actor.brain.proposals.filter(WAITING)
    remedy = "A writer must first accept or decline some, under Wiki → Proposals in the portal."
    if waiting.filter(author=actor.user).count() >= MOST_FROM_A_USER:
        raise StateConflict(f"{MOST_FROM_A_USER} of your proposals are waiting. {remedy}")
    if waiting.count() >= MOST_IN_A_BRAIN:
        raise StateConflict(f"{MOST_IN_A_BRAIN} proposals are waiting in this Brain. {remedy}")


def _lock_open(actor: Actor, proposal_id: UUID) -> Proposal:
    lock_wiki(actor.brain.pk)
    proposal = access_proposal(actor, proposal_id)
    if proposal.status != Proposal.Status.OPEN:
        raise StateConflict(f"{proposal.decided_by} has already {proposal.status} this proposal.")
    return proposal


def _as_new_page(proposal: Proposal, payload: schemas.AcceptProposalInput) -> dict[str, Any]:
    is_placed = "parent" in payload.model_fields_set
    return {
        "title": payload.title or proposal.title,
        "text": proposal.text if payload.text is None else payload.text,
        "parent": payload.parent if is_placed else live_parent_of(proposal),
    }


def _as_edit(
    actor: Actor, proposal: Proposal, payload: schemas.AcceptProposalInput
) -> dict[str, Any]:
    """Return the arguments of `update_page`, which merges whatever was saved later still."""
    assert proposal.page_id is not None
    assert proposal.base is not None
    page = lock_live_page(actor, proposal.page_id)
    if payload.text is not None:
        title, text = proposal.title, payload.text
        number = payload.base_revision or proposal.base.version
    else:
        number = max(payload.base_revision or page.source.version, proposal.base.version)
        sides = {"keep_mine": payload.keep_mine, "keep_theirs": payload.keep_theirs}
        merged = merge_proposal(proposal, revision_of(page, number), **sides)
        if merged.overlaps:
            raise StateConflict(
                f"This proposal overlaps with revision {number}, by {merged.author}. Nothing was "
                "saved. Choose what to keep of each overlap."
            )
        title, text = merged.title, merged.text
    edit = {"title": payload.title or title, "text": text, "base_revision": number}
    return {"id": page.pk, "merge": True, **edit}


def _credit(proposal: Proposal, saved: SavedPageOutput, reason: str) -> None:
    """Name the proposer in the new revision's note, since its author is whoever accepted."""
    parts = filter(None, [f"Proposed by {proposal.proposer}", " ".join(reason.split())])
    note = ": ".join(parts)[:_HISTORY_NOTE_CHARACTERS]
    PageRevision.objects.filter(pk=saved.source).update(note=note)


def _decide(actor: Actor, proposal: Proposal, status: Proposal.Status) -> None:
    proposal.status, proposal.decided_by, proposal.decided_at = status, actor.user, timezone.now()
    proposal.save(update_fields=["status", "decided_by", "decided_at", "page", "result"])
