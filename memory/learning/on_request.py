"""`memory.handover`: a handover now, from the captured session or in the caller's words."""

from brains import audit
from brains.actors import Actor
from brains.errors import Invalid
from memory.claims import schemas
from memory.claims.contributing import contribute, describe_contribution
from memory.learning.handovers import format_handover
from memory.learning.services import write_handover
from memory.models import Claim, Session


def hand_over(actor: Actor, payload: schemas.HandoverInput) -> schemas.ContributeOutput:
    text = format_handover(
        {
            "Goal": [payload.goal] if payload.goal else [],
            "Done": payload.done,
            "Dead ends": payload.dead_ends,
            "Next steps": payload.next_steps,
            "Files": payload.files,
        }
    )
    if len(text) > schemas.CLAIM_CHARACTERS:
        raise Invalid(
            f"A handover holds {schemas.CLAIM_CHARACTERS} characters at most. Shorten it."
        )
    if text:
        written = schemas.ContributeInput(
            text=text,
            kind=Claim.Kind.HANDOVER,
            repository=payload.repository,
            environment=payload.environment,
            evidence=payload.evidence,
        )
        return contribute(actor, written)

    task_id = actor.task_scope.task_id if actor.task_scope else None
    session = Session.objects.filter(task=task_id).first()
    if session is None or (claim := write_handover(session)) is None:
        raise Invalid(
            "There is no captured session to sum up. Pass its `task`, or write the handover "
            "yourself in `goal`, `done`, `dead_ends`, `next_steps` and `files`."
        )
    audit.record(actor, "memory.handover", claim)
    return describe_contribution(claim, [])
