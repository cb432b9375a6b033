"""Which evidence a Brain's policy lets its model see."""

from collections.abc import Sequence

from django.db.models import Q

from brains.actors import Actor
from memory.access import visible_claims, visible_passages
from memory.asking.schemas import NumberedEvidence
from memory.llm.backlog import may_send
from memory.models import Claim, ModelPolicy, Origin, Passage
from memory.models.policies import Sendable


def sendable(
    actor: Actor, policy: ModelPolicy, evidence: Sequence[NumberedEvidence]
) -> dict[int, Passage]:
    """By number, as unsaved passages that hold only the text that recall gave.

    Recall reads the personal Brain too, which a team's policy does not cover.
    """
    allowed: dict[str, Passage] = {}
    places = Q(pk__in=[])
    for row in evidence:
        if row.item.kind == "passage":
            source, _, position = row.item.id.partition(":")
            places |= Q(source=source, position=position)
    for passage in visible_passages(actor).filter(places, source__brain=policy.brain_id):
        if may_send(policy, passage):
            allowed[f"{passage.source_id}:{passage.position}"] = Passage(
                kind=passage.kind, origin=passage.origin
            )
    claim_ids = [row.item.id for row in evidence if row.item.kind != "passage"]
    claims = visible_claims(actor).filter(pk__in=claim_ids, brain=policy.brain_id)
    for claim in claims.prefetch_related("citations__source"):
        if _may_send_claim(policy, claim):
            allowed[str(claim.pk)] = Passage(kind=Passage.Kind.TEXT, origin=Origin.DOCUMENT)
    given = {row.number: allowed[row.item.id] for row in evidence if row.item.id in allowed}
    for row in evidence:
        if copy := given.get(row.number):
            copy.text, copy.speaker = row.item.text, row.item.author
    return given


def _may_send_claim(policy: ModelPolicy, claim: Claim) -> bool:
    """A claim repeats what it was learned from, so all of that must be allowed."""
    founding = [
        (citation.source.brain_id, Passage(kind=citation.kind, origin=citation.origin))
        for citation in claim.citations.all()
        if citation.source and not citation.is_repetition
    ]
    if founding:
        return all(brain == policy.brain_id and may_send(policy, p) for brain, p in founding)
    by_person = claim.origin == Claim.Proposer.PERSON
    return (Sendable.DOCUMENTS if by_person else Sendable.REPLIES) in policy.may_send
