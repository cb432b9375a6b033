"""What follows `memory.contribute`: the claim meets its neighbours, and its agent is shown them.

Words tell only plain reversals from look-alikes. The session's model can tell the rest.
"""

from brains.actors import Actor
from memory.access import visible_claims
from memory.claims import schemas
from memory.claims.contributing import describe_contribution
from memory.claims.neighbours import Neighbour, compare, find_neighbours
from memory.language.comparison import overlap
from memory.links import short_id
from memory.models import RECALLED, Claim, ReasonCode
from memory.policies.selectors import recall_threshold

_MOST_SIMILAR = 3
_SHARED_WORDS = 0.2
_QUESTION = (
    "Check `similar`. If one can no longer be true now that yours is, send yours again with its id "
    "as `replaces`. If one says the same, as `confirms`. If both can hold, do nothing."
)


def add_similar(
    actor: Actor, payload: schemas.ContributeInput, answer: schemas.ContributeOutput
) -> schemas.ContributeOutput:
    """It runs after the transaction, because embedding the text may wait for another server."""
    visible = visible_claims(actor).select_related("author", "brain")
    claim = visible.filter(pk=answer.id).first()
    if claim is None or claim.kind == Claim.Kind.HANDOVER or payload.confirms:
        return answer
    neighbours = find_neighbours(claim)
    compare(claim, neighbours)
    claim.refresh_from_db()
    if claim.reason_code == ReasonCode.RESTATEMENT and claim.superseded_by:
        merged = describe_contribution(claim.superseded_by, answer.warnings)
        return merged.model_copy(update={"new": False})

    close = [each.claim.pk for each in neighbours if _is_close(claim, each)]
    standing = visible.filter(status__in=RECALLED).in_bulk(close)
    rivals = list(visible.filter(challenges__claim=claim))
    others = dict.fromkeys([*rivals, *(standing[pk] for pk in close if pk in standing)])
    similar = [
        schemas.SimilarClaim(
            id=other.pk, kind=Claim.Kind(other.kind), text=other.text, author=other.author.username
        )
        for other in list(others)[:_MOST_SIMILAR]
    ]
    warnings = list(answer.warnings)
    if rivals and claim.status in RECALLED:
        warnings.append("It seems to contradict another claim, and is flagged for review.")
    replaced = visible.filter(superseded_by=claim, reason_code=ReasonCode.REPLACED)
    warnings += [
        f"It replaces your earlier claim {short_id(old.pk)}: “{old.text[:200]}”"
        for old in replaced.filter(author=actor.user)
        if answer.new and not payload.replaces
    ]
    asks = similar and actor.is_agent and not payload.replaces and claim.status in RECALLED
    more = {"similar": similar, "warnings": warnings, "next": _QUESTION if asks else None}
    return answer.model_copy(update=more)


def _is_close(claim: Claim, neighbour: Neighbour) -> bool:
    shares_words = overlap(set(claim.terms), set(neighbour.claim.terms)) >= _SHARED_WORDS
    return shares_words or (neighbour.similarity or 0) > recall_threshold(claim.brain)
