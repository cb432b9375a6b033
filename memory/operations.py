"""What agents and people alike may do. Curation, erasure and policies declare their own."""

from typing import Any

from brains.actors import Right
from brains.operation import EVERYWHERE, NOT_MCP, Operation
from brains.shapes import Input
from memory.asking import services as asking
from memory.asking.schemas import AskInput, AskOutput
from memory.claims import contributing, opening, predicates
from memory.claims import schemas as claim_schemas
from memory.claims import selectors as claims
from memory.claims.similar import add_similar
from memory.curation.schemas import DecisionInput
from memory.curation.selectors import show_history
from memory.curation.services import forget
from memory.embeddings import vector_status
from memory.learning.on_request import hand_over
from memory.recall import schemas as recall_schemas
from memory.recall.explaining import explain
from memory.recall.services import recall
from memory.sources import importing, sharing
from memory.sources import schemas as source_schemas
from memory.sources import selectors as sources

RECALL = Operation(
    name="memory.recall",
    summary="Find what the team knows about a question, error, file or identifier, with citations.",
    input=recall_schemas.RecallInput,
    output=recall_schemas.RecallOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=recall,
    reads_only=True,
)

EXPLAIN = Operation(
    name="memory.explain",
    summary="Show how a recall would score each candidate, what it would cut, and why.",
    input=recall_schemas.RecallInput,
    output=recall_schemas.ExplainOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=explain,
    reads_only=True,
)

# It may spend the model's budget, so it is not one of those that answer GET.
ASK = Operation(
    name="memory.ask",
    summary="Answer a question with cited evidence, and in checked sentences if a model is on.",
    input=AskInput,
    output=AskOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=asking.gather_evidence,
    follow_up=asking.write_answer,
)

CONTRIBUTE = Operation(
    name="memory.contribute",
    summary=(
        "Save one decision, rule, root cause or trap for later sessions. Quote the session as "
        "evidence: without it, an agent's claim reaches only its own user."
    ),
    input=claim_schemas.ContributeInput,
    output=claim_schemas.ContributeOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=contributing.contribute,
    follow_up=add_similar,
)

INSPECT_CLAIM = Operation(
    name="memory.inspect",
    summary="Open several claims by `ids`, or one by `id` with all its evidence and revisions.",
    input=claim_schemas.InspectClaimInput,
    output=claim_schemas.InspectedOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=opening.inspect_claims,
    reads_only=True,
)

LIST_CLAIMS = Operation(
    name="memory.list",
    summary="List claims, newest first.",
    input=claim_schemas.ListClaimsInput,
    output=claim_schemas.ClaimsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=claims.list_claims,
    reads_only=True,
)

HISTORY = Operation(
    name="memory.history",
    summary="Show what a claim replaced and what replaced it, or every value of a subject.",
    input=claim_schemas.HistoryInput,
    output=claim_schemas.HistoryOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=show_history,
    reads_only=True,
)

FORGET = Operation(
    name="memory.forget",
    summary="Drop one of your own user's claims from answers. It stays in history.",
    input=DecisionInput,
    output=claim_schemas.ClaimOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=forget,
)

HANDOVER = Operation(
    name="memory.handover",
    summary="Write a handover for the next session. Given only `task`, it lists commits and files.",
    input=claim_schemas.HandoverInput,
    output=claim_schemas.ContributeOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=hand_over,
)

LIST_PREDICATES = Operation(
    name="memory.predicates",
    summary="List the predicates that a typed claim may use.",
    input=Input,
    output=claim_schemas.PredicatesOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=predicates.list_predicates,
    reads_only=True,
)

IMPORT_SOURCE = Operation(
    name="source.import",
    summary="Store a text or a conversation as evidence that the whole Brain can recall and cite.",
    input=source_schemas.ImportInput,
    output=source_schemas.ImportOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=importing.import_source,
)

LIST_SOURCES = Operation(
    name="source.list",
    summary="List the documents, conversations and sessions that you may read, newest first.",
    input=source_schemas.ListSourcesInput,
    output=source_schemas.SourcesOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=sources.list_sources,
    reads_only=True,
)

INSPECT_SOURCE = Operation(
    name="source.inspect",
    summary="Read a source's passages, a page at a time.",
    input=source_schemas.InspectSourceInput,
    output=source_schemas.SourceDetailOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=sources.inspect_source,
    reads_only=True,
)

SHARE_SESSION = Operation(
    name="source.share",
    summary="Let every member read a session of yours, or make it private again.",
    input=source_schemas.ShareInput,
    output=source_schemas.SourceOutput,
    right=Right.ACCOUNT,
    surfaces=NOT_MCP,
    handler=sharing.share_session,
)

INDEX_STATUS = Operation(
    name="index.status",
    summary="Show the embedding model, and how much of what you may recall it has embedded.",
    input=Input,
    output=vector_status.IndexStatusOutput,
    right=Right.READ,
    surfaces=NOT_MCP,
    handler=vector_status.show_status,
    reads_only=True,
)

ALL: tuple[Operation[Any, Any], ...] = (
    RECALL,
    EXPLAIN,
    ASK,
    CONTRIBUTE,
    INSPECT_CLAIM,
    LIST_CLAIMS,
    HISTORY,
    FORGET,
    HANDOVER,
    LIST_PREDICATES,
    IMPORT_SOURCE,
    LIST_SOURCES,
    INSPECT_SOURCE,
    SHARE_SESSION,
    INDEX_STATUS,
)
