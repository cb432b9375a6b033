"""The second call: whether a claim's evidence supports it."""

import json
from collections.abc import Sequence

from brains.text import scrub_written
from memory.claims.evidence import evidence_of
from memory.claims.recording import admit
from memory.claims.revising import lock_claims, revise
from memory.claims.timeline import release_predecessors
from memory.claims.verdicts import Verdict
from memory.claims.verification import verify
from memory.llm import prompts
from memory.llm.backlog import WINDOW_BYTES, may_send
from memory.llm.providers import ProviderError, Question
from memory.models import RECALLED, Claim, ModelPolicy, ModelWork, ReasonCode
from recollect_client._text import clean_text

MOST_CLAIMS = 8


class Hearing:
    """As many waiting claims as fit into one call."""

    def __init__(self, policy: ModelPolicy, waiting: Sequence[ModelWork]) -> None:
        self.work: list[ModelWork] = []
        self._cases = []
        size = 0
        for work in waiting:
            assert work.claim is not None
            evidence = evidence_of(work.claim)
            size += len(
                json.dumps(prompts.describe_case(work.claim, evidence), ensure_ascii=False).encode()
            )
            # One that has failed before goes alone, so that it cannot keep the others waiting.
            if self.work and (size > WINDOW_BYTES or work.attempts):
                break
            self.work.append(work)
            is_sendable = all(item.passage and may_send(policy, item.passage) for item in evidence)
            if _is_open(work.claim) and evidence and is_sendable:
                self._cases.append((work.claim, evidence))

    def question(self) -> Question[prompts.Judgements] | None:
        return prompts.ask_to_judge(self._cases) if self._cases else None

    def apply(self, answer: prompts.Judgements | None) -> bool:
        by_number = {row.claim: row for row in answer.judgements} if answer else {}
        if not by_number.keys() >= set(range(len(self._cases))):
            raise ProviderError("The model's answer left out a claim that it was asked to judge.")
        judged = {claim.pk: (claim.text, by_number[n]) for n, (claim, _) in enumerate(self._cases)}
        claims = Claim.objects.filter(model_work__in=self.work)
        lock_claims(*claims.values_list("brain", flat=True))
        if any(judged.get(claim.pk, (claim.text,))[0] != claim.text for claim in claims):
            return False
        # Each is read afresh, because one decision may supersede the next claim.
        for claim_id in [claim.pk for claim in claims.order_by("created_at")]:
            claim = Claim.objects.get(pk=claim_id)
            if claim_id not in judged:
                stop_waiting(claim)
            elif _is_open(claim):
                _decide(claim, judged[claim_id][1])
        return True


def stop_waiting(claim: Claim, action: str = "checked") -> None:
    """Give a claim that waits for the model the status that the other checks give it."""
    if _is_waiting(claim):
        evidence = evidence_of(claim)
        admit(claim, verify(claim, evidence), action, evidence)


def _decide(claim: Claim, judgement: prompts.Judgement) -> None:
    if judgement.supported:
        stop_waiting(claim, "judged")
        return
    reason = f"The model found it unsupported: {scrub_written(clean_text(judgement.reason))[:300]}"
    revise(claim, Verdict(Claim.Status.HELD, reason, ReasonCode.JUDGED_UNSUPPORTED), "judged")
    release_predecessors(claim)


def _is_waiting(claim: Claim) -> bool:
    return claim.reason_code == ReasonCode.AWAITING_JUDGEMENT


def _is_open(claim: Claim) -> bool:
    """A model does not overrule a person's review."""
    return claim.reviewed_at is None and (claim.status in RECALLED or _is_waiting(claim))
