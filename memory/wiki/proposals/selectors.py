"""Read proposals, and work out what accepting one would do."""

from collections.abc import Container
from uuid import UUID

from brains.core.actors import Actor
from brains.core.diffs import diff_of
from brains.core.invisible import NEEDED_IN_PROSE, spell_invisible
from brains.core.schemas import paginate
from memory.links import link_to
from memory.models import PageRevision, Proposal
from memory.wiki.edits import merge_edit
from memory.wiki.proposals import schemas
from memory.wiki.proposals.access import WAITING, access_proposal, visible_proposals
from memory.wiki.schemas import MergedPageOutput
from memory.wiki.selectors import revision_of


def list_proposals(actor: Actor, payload: schemas.ListProposalsInput) -> schemas.ProposalsOutput:
    every = visible_proposals(actor).defer("text")
    chosen = (
        every.exclude(status=Proposal.Status.OPEN) if payload.decided else every.filter(WAITING)
    )
    if payload.page:
        chosen = chosen.filter(page=payload.page)
    found, cursor = paginate(chosen, payload)
    return schemas.ProposalsOutput(items=[describe_proposal(each) for each in found], next=cursor)


def inspect_proposal(
    actor: Actor, payload: schemas.InspectProposalInput
) -> schemas.ProposalDetailOutput:
    proposal = access_proposal(actor, payload.id)
    base, merged = proposal.base, None
    before, after = base.page_revision.text if base else "", proposal.text
    if proposal.page and proposal.status == Proposal.Status.OPEN:
        newest = revision_of(proposal.page, None)
        merged = merge_proposal(proposal, newest)
        if not merged.overlaps:
            before, after = newest.text, merged.text
    return schemas.ProposalDetailOutput(
        **dict(describe_proposal(proposal)),
        text=proposal.text,
        parent=live_parent_of(proposal),
        is_base_assumed=proposal.is_base_assumed,
        old_title=base.title if base and base.title != proposal.title else None,
        changes=diff_of(*(spell_invisible(text, keep=NEEDED_IN_PROSE) for text in (before, after))),
        merged=merged,
    )


def merge_proposal(
    proposal: Proposal,
    revision: PageRevision,
    *,
    keep_mine: Container[str] = (),
    keep_theirs: Container[str] = (),
) -> MergedPageOutput:
    """Merge a proposed edit with a revision of its page. "Mine" is the proposal's side."""
    assert proposal.base is not None
    title, text = proposal.title, proposal.text
    if revision.pk == proposal.base_id:
        number, author = revision.source.version, revision.source.author.username
        return MergedPageOutput(
            revision=number, author=author, title=title, text=text, overlaps=[], erased=False
        )
    return merge_edit(
        revision, proposal.base.version, title, text, keep_mine=keep_mine, keep_theirs=keep_theirs
    )


def live_parent_of(proposal: Proposal) -> UUID | None:
    """Return where a new page would go. A deleted parent gives way to the page above it."""
    parent = proposal.parent
    return parent.parent_id if parent and parent.deleted_at else proposal.parent_id


def describe_proposal(proposal: Proposal) -> schemas.ProposalOutput:
    return schemas.ProposalOutput(
        id=proposal.pk,
        status=proposal.status,
        page=proposal.page_id,
        base_revision=proposal.base.version if proposal.base else None,
        title=proposal.title,
        note=proposal.note or None,
        author=proposal.author.username,
        by_agent=proposal.by_agent,
        proposer=proposal.proposer,
        created_at=proposal.created_at,
        decided_by=proposal.decided_by.username if proposal.decided_by else None,
        decided_at=proposal.decided_at,
        revision=proposal.result.version if proposal.result else None,
        url=link_to(proposal),
    )
