"""What agents and people alike may do. Curation, erasure and policies declare their own."""

from brains.core.actors import Right
from brains.core.operation import EVERYWHERE, Operation
from brains.core.schemas import Input
from memory.claims import contributing, predicates, selectors
from memory.claims import schemas as claim_schemas
from memory.claims.contributing import add_similar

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
    after_commit=add_similar,
)

INSPECT_CLAIM = Operation(
    name="memory.inspect",
    summary="Open several claims by `ids`, or one by `id` with all its evidence and revisions.",
    input=claim_schemas.InspectClaimInput,
    output=claim_schemas.InspectedOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.inspect_claims,
    reads_only=True,
)

LIST_CLAIMS = Operation(
    name="memory.list",
    summary="List claims, newest first.",
    input=claim_schemas.ListClaimsInput,
    output=claim_schemas.ClaimsOutput,
    right=Right.READ,
    surfaces=EVERYWHERE,
    handler=selectors.list_claims,
    reads_only=True,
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

ALL = (CONTRIBUTE, INSPECT_CLAIM, LIST_CLAIMS, LIST_PREDICATES)
