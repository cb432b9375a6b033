"""The one way in for claims, whoever proposes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.contrib.auth.models import User
from django.utils import timezone

from brains.locks import hold_until_commit
from brains.models import Brain, Repository
from memory.claims.evidence import Evidence
from memory.claims.verification import Verdict, judge
from memory.claims.wording import fingerprint, paths_in
from memory.models import Citation, Claim
from memory.recall import indexing

# Enough to show that a claim is well supported, without growing for ever.
_MOST_CITATIONS = 24


@dataclass(frozen=True, kw_only=True)
class Proposal:
    brain: Brain
    author: User
    device_id: UUID | None
    proposer: Claim.Proposer
    kind: Claim.Kind
    text: str
    evidence: Sequence[Evidence]
    repository: Repository | None
    environment: str
    valid_from: datetime


def record_claim(proposal: Proposal) -> tuple[Claim, bool]:
    """Store a proposal, or add its citations to the claim that it restates. True means new."""
    verdict = judge(proposal.text, proposal.evidence, proposal.proposer)
    hold_until_commit("claims", proposal.brain.pk)
    if twin := _find_twin(proposal):
        if verdict.status is not Claim.Status.HELD:
            _cite(twin, proposal.evidence)
        if verdict.status is Claim.Status.ACTIVE and twin.status != Claim.Status.ACTIVE:
            revise(twin, verdict, user=proposal.author)
        return twin, False

    claim = Claim(
        brain=proposal.brain,
        kind=proposal.kind,
        text=proposal.text,
        revision=0,
        origin=proposal.proposer,
        author=proposal.author,
        device_id=proposal.device_id,
        repository=proposal.repository,
        environment=proposal.environment,
        valid_from=proposal.valid_from,
    )
    revise(claim, verdict, user=proposal.author)
    _cite(claim, proposal.evidence)
    return claim, True


def revise(claim: Claim, verdict: Verdict, *, user: User | None) -> None:
    """Save a claim's next state, with its revision and its place in the index."""
    claim.status, claim.reason = verdict
    claim.revision += 1
    claim.fingerprint, claim.paths = fingerprint(claim.text), paths_in(claim.text)
    if claim.status == Claim.Status.ACTIVE:
        claim.trusted_at = claim.trusted_at or timezone.now()
    claim.save()
    claim.revisions.create(
        number=claim.revision, text=claim.text, status=claim.status, reason=claim.reason, user=user
    )
    indexing.index_claim(claim)


def _find_twin(proposal: Proposal) -> Claim | None:
    twins = Claim.objects.filter(
        brain=proposal.brain,
        fingerprint=fingerprint(proposal.text),
        repository=proposal.repository,
        environment=proposal.environment,
    )
    waiting = [Claim.Status.UNVERIFIED, Claim.Status.HELD]
    return (
        twins.filter(status=Claim.Status.ACTIVE).first()
        or twins.filter(status__in=waiting, author=proposal.author).first()
    )


def _cite(claim: Claim, evidence: Sequence[Evidence]) -> None:
    known = set(claim.citations.values_list("passage", "quote"))
    fresh = {(item.passage and item.passage.pk, item.quote): item for item in evidence}
    citations = [item.cite(claim) for key, item in fresh.items() if key not in known]
    Citation.objects.bulk_create(citations[: max(0, _MOST_CITATIONS - len(known))])
