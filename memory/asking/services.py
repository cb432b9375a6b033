"""Ask: gather evidence, then have the Brain's model write an answer from it."""

from typing import Any

from brains import audit
from brains.actors import Actor
from memory.asking.checking import check_answer
from memory.asking.schemas import AskInput, AskOutput, NumberedEvidence, Outcome
from memory.asking.sending import sendable
from memory.llm import budget, prompts
from memory.llm.backlog import active_policy
from memory.llm.providers import ProviderError
from memory.recall.schemas import RecallInput
from memory.recall.services import recall

# With the question, instructions and answer, this fits the smallest daily budget that is allowed.
_EVIDENCE = {"limit": 8, "budget_bytes": 12_000}

_REASONS = {
    Outcome.NO_EVIDENCE: "Nothing in this Brain bears on the question.",
    Outcome.NOT_ASKED: "The model was not asked.",
    Outcome.NO_MODEL: "This Brain uses no model, so the evidence is the answer.",
    Outcome.NOTHING_SENDABLE: (
        "The Brain's policy lets none of this evidence be sent to its model. "
        "A manager can change that under Learning."
    ),
    Outcome.OVER_BUDGET: (
        "Too little is left of today's model budget. It renews at midnight UTC, "
        "and a manager can raise it under Learning."
    ),
    Outcome.UNANSWERED: "The model found no answer in this evidence.",
}


def gather_evidence(actor: Actor, payload: AskInput) -> AskOutput:
    scope = payload.model_dump(exclude={"question", "use_model"})
    found = recall(actor, RecallInput(query=payload.question, **scope | _EVIDENCE))
    evidence = [NumberedEvidence(number=n, item=item) for n, item in enumerate(found.items, 1)]
    outcome = Outcome.NOT_ASKED if evidence else Outcome.NO_EVIDENCE
    return AskOutput(outcome=outcome, reason=_REASONS[outcome], evidence=evidence)


def write_answer(actor: Actor, payload: AskInput, result: AskOutput) -> AskOutput:
    """It waits for the provider, so no transaction may be open."""
    if not result.evidence:
        return result
    policy = active_policy(actor.brain.pk)
    if policy is None:
        return _ending(result, Outcome.NO_MODEL)
    if actor.token and actor.token.read_only:
        return _ending(result, Outcome.NOT_ASKED, reason="A read-only token spends no budget.")
    if not payload.use_model:
        return result
    given = sendable(actor, policy, result.evidence)
    result = result.model_copy(update={"withheld": len(result.evidence) - len(given)})
    if not given:
        return _ending(result, Outcome.NOTHING_SENDABLE)
    items = {row.number: row.item for row in result.evidence if row.number in given}
    question = budget.with_first_cap(policy, prompts.ask_to_answer(payload.question, items))
    reservation = budget.reserve(policy, question)
    if reservation is None:
        return _ending(result, Outcome.OVER_BUDGET)

    audit.record(actor, "memory.ask", actor.brain, sent=len(given))
    evidence = [row.model_copy(update={"sent": row.number in given}) for row in result.evidence]
    result = result.model_copy(update={"evidence": evidence})
    try:
        written = budget.spend_until_whole(policy, question, reservation)
    except ProviderError as error:
        return _ending(result, Outcome.MODEL_FAILED, reason=f"No answer was written. {error}")
    answer, dropped = check_answer(written.sentences, given, actor.user)
    if answer:
        return _ending(result, Outcome.ANSWERED, answer=answer, dropped=dropped)
    if dropped:
        reason = "Nothing that the model wrote passed the checks."
        return _ending(result, Outcome.UNANSWERED, reason=reason, dropped=dropped)
    return _ending(result, Outcome.UNANSWERED)


def _ending(result: AskOutput, outcome: Outcome, **fields: Any) -> AskOutput:
    return result.model_copy(update={"outcome": outcome, "reason": _REASONS.get(outcome), **fields})
