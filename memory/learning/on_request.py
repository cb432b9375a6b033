"""`memory.handover`: a handover now, in the caller's words, or else of the session's work."""

from brains import audit
from brains.actors import Actor
from brains.errors import Invalid
from memory.claims import schemas
from memory.claims.contributing import contribute, describe_contribution
from memory.claims.revising import lock_claims
from memory.learning.handovers import format_handover, list_work
from memory.learning.services import handovers_of, write_handover
from memory.models import RECALLED, Claim, Session

_WORK_CITED = 6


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
    # Before the last handover is read, or two calls at once would both replace it.
    lock_claims(*actor.readable_brain_ids)
    task_id = actor.task_scope.task_id if actor.task_scope else None
    session = Session.objects.filter(task=task_id).select_related("source").first()
    if text:
        return contribute(actor, _as_contribution(text, payload, session))
    if session is None or (claim := write_handover(session)) is None:
        raise Invalid(
            "There is no captured session with edits or commits to list. Write the handover in "
            "`goal`, `done`, `dead_ends`, `next_steps` and `files`, and pass the session's `task`."
        )
    audit.record(actor, "memory.handover", claim)
    return describe_contribution(claim)


def _as_contribution(
    text: str, payload: schemas.HandoverInput, session: Session | None
) -> schemas.ContributeInput:
    """The session's commits and edits are its evidence, and it replaces the session's last one."""
    work = list_work(session) if session else None
    quotes = [item.quote for item in work.evidence[:_WORK_CITED]] if work else []
    cited = [schemas.EvidenceInput(source=session and session.pk, quote=quote) for quote in quotes]
    earlier = handovers_of(session).filter(status__in=RECALLED).first() if session else None
    return schemas.ContributeInput(
        text=text,
        kind=Claim.Kind.HANDOVER,
        repository=payload.repository,
        environment=payload.environment,
        evidence=[*payload.evidence, *cited][:20],
        replaces=earlier.pk if earlier and not earlier.reviewed_at else None,
    )
