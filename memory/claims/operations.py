"""The operations on claims that agents and people alike may call."""

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, Operation
from brains.core.schemas import Input
from memory.claims import contributing, predicates, schemas, selectors

CONTRIBUTE = Operation(
    name="memory.contribute",
    summary=(
        "Save one decision, rule, root cause or trap for later sessions. Quote the session as "
        "evidence: without it, an agent's claim reaches only its own user."
    ),
    input=schemas.ContributeInput,
    output=schemas.ContributeOutput,
    right=Right.CONTRIBUTE,
    surfaces=EVERYWHERE,
    handler=contributing.contribute,
    after_commit=contributing.add_similar,
)

INSPECT_CLAIM = Operation(
    name="memory.inspect",
    summary="Open several claims by `ids`, or one by `id` with all its evidence and revisions.",
    input=schemas.InspectClaimInput,
    output=schemas.InspectedOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.inspect_claims,
    reads_only=True,
)

LIST_CLAIMS = Operation(
    name="memory.list",
    summary="List claims, newest first.",
    input=schemas.ListClaimsInput,
    output=schemas.ClaimsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_claims,
    reads_only=True,
)

LIST_PREDICATES = Operation(
    name="memory.predicates",
    summary="List the predicates that a typed claim may use.",
    input=Input,
    output=schemas.PredicatesOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=predicates.list_predicates,
    reads_only=True,
)

ALL = (CONTRIBUTE, INSPECT_CLAIM, LIST_CLAIMS, LIST_PREDICATES)
