"""The operations on proposals. Agents may make one, but only people see and decide them."""

from functools import partial

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from memory.wiki.proposals import schemas, selectors, services
from memory.wiki.schemas import SavedPageOutput

_curating = partial(Operation, right=Right.CURATE, surfaces=NOT_MCP)

PROPOSE = Operation(
    name="page.propose",
    summary="Suggest a wiki page, or an edit of one. Nothing changes until a person accepts it.",
    input=schemas.ProposeInput,
    output=schemas.ProposedOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.propose,
)

LIST_PROPOSALS = _curating(
    name="proposal.list",
    summary="List the proposed pages and edits that wait for a person, newest first.",
    input=schemas.ListProposalsInput,
    output=schemas.ProposalsOutput,
    handler=selectors.list_proposals,
    reads_only=True,
)

INSPECT_PROPOSAL = _curating(
    name="proposal.inspect",
    summary="Show what a proposal would change, and where it overlaps with later edits.",
    input=schemas.InspectProposalInput,
    output=schemas.ProposalDetailOutput,
    handler=selectors.inspect_proposal,
    reads_only=True,
)

ACCEPT_PROPOSAL = _curating(
    name="proposal.accept",
    summary="Save a proposal, as it is or edited. It is merged with the revisions saved since.",
    input=schemas.AcceptProposalInput,
    output=SavedPageOutput,
    handler=services.accept_proposal,
)

DECLINE_PROPOSAL = _curating(
    name="proposal.decline",
    summary="Turn a proposal down.",
    input=schemas.DeclineProposalInput,
    output=schemas.ProposalOutput,
    handler=services.decline_proposal,
)

ALL = (PROPOSE, LIST_PROPOSALS, INSPECT_PROPOSAL, ACCEPT_PROPOSAL, DECLINE_PROPOSAL)
