"""The operations with which people review claims."""

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, NOT_MCP, Operation
from memory.claims import predicates
from memory.claims.schemas import AddPredicateInput, ClaimOutput, PredicatesOutput
from memory.curation import schemas, selectors, services

HISTORY = Operation(
    name="memory.history",
    summary="Show what a claim replaced and what replaced it, or every value of a subject.",
    input=schemas.HistoryInput,
    output=schemas.HistoryOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.show_history,
    reads_only=True,
)

FORGET = Operation(
    name="memory.forget",
    summary="Drop one of your own user's claims from answers. It stays in history.",
    input=schemas.DecisionInput,
    output=ClaimOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=services.forget,
)

REVIEW = Operation(
    name="memory.review",
    summary="List the claims that wait for a person, with their evidence and what they contradict.",
    input=schemas.ReviewInput,
    output=schemas.ReviewOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=selectors.list_for_review,
    reads_only=True,
)

ACCEPT = Operation(
    name="memory.accept",
    summary="Make a claim active, on your own authority.",
    input=schemas.AcceptInput,
    output=ClaimOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.accept,
)

CORRECT = Operation(
    name="memory.correct",
    summary="Replace a claim with your own wording. Returns the new claim.",
    input=schemas.CorrectInput,
    output=ClaimOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.correct,
)

WITHDRAW = Operation(
    name="memory.withdraw",
    summary="Stop recalling a claim, and do not learn it again.",
    input=schemas.WithdrawInput,
    output=ClaimOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.withdraw,
)

RESTORE = Operation(
    name="memory.restore",
    summary="Give a withdrawn or forgotten claim its earlier status back.",
    input=schemas.DecisionInput,
    output=ClaimOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.restore,
)

PIN = Operation(
    name="memory.pin",
    summary="Have a claim delivered at the start of every session in its scope, or no longer.",
    input=schemas.PinInput,
    output=ClaimOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.pin,
)

CURATE = Operation(
    name="memory.curate",
    summary="Make one decision for many claims: all of them, or none.",
    input=schemas.CurateInput,
    output=schemas.CuratedOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.curate,
)

WITHDRAW_LEARNED = Operation(
    name="memory.withdraw_learned",
    summary="Withdraw everything that was learned from a session, another source or a device.",
    input=schemas.WithdrawLearnedInput,
    output=schemas.CuratedOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.withdraw_learned,
)

UNDO = Operation(
    name="memory.undo",
    summary="Take back a decision of yours. Returns every claim that it had changed.",
    input=schemas.UndoInput,
    output=schemas.CuratedOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=services.undo,
)

LIST_RECEIPTS = Operation(
    name="memory.receipts",
    summary="List the tasks that received a claim, and why it ranked.",
    input=schemas.ReceiptsInput,
    output=schemas.ReceiptsOutput,
    right=Right.CURATE,
    surfaces=NOT_MCP,
    handler=selectors.list_receipts,
    reads_only=True,
)

ADD_PREDICATE = Operation(
    name="memory.add_predicate",
    summary="Add a predicate to this Brain's registry.",
    input=AddPredicateInput,
    output=PredicatesOutput,
    right=Right.MANAGE,
    surfaces=NOT_MCP,
    handler=predicates.add_predicate,
)

ALL = (
    HISTORY,
    FORGET,
    REVIEW,
    ACCEPT,
    CORRECT,
    WITHDRAW,
    RESTORE,
    PIN,
    CURATE,
    WITHDRAW_LEARNED,
    UNDO,
    LIST_RECEIPTS,
    ADD_PREDICATE,
)
