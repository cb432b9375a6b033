"""Handovers. The agent writes one; without that, a session leaves its branch, commits and files."""

import re
from collections.abc import Mapping, Sequence

from django.db.models import Count, Max, Q, QuerySet

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Invalid
from memory.claims import schemas
from memory.claims.contributing import contribute, describe_contribution
from memory.claims.evidence import Evidence
from memory.claims.recording import reword_claim
from memory.claims.revising import lock_claims
from memory.learning.findings import Finding, as_code, record_finding
from memory.models import RECALLED, Claim, Passage, Session

_MOST_FILES = 10
_MOST_COMMITS = 5
# As git prints it: [main 1a2b3c4] Round totals half-even
_COMMITTED = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,40})\] (.{1,200})", re.MULTILINE)
_WORK_CITED = 6


def hand_over(actor: Actor, payload: schemas.HandoverInput) -> schemas.ContributeOutput:
    """Record the caller's handover, or list the session's work if the call gives no text."""
    sections = {
        "Goal": [payload.goal] if payload.goal else [],
        "Done": payload.done,
        "Dead ends": payload.dead_ends,
        "Next steps": payload.next_steps,
        "Files": payload.files,
    }
    text, limit = _format(sections), schemas.CLAIM_CHARACTERS
    if len(text) > limit:
        raise Invalid(f"A handover holds {limit} characters at most. Shorten it.")
    # Before the last handover is read, or two calls at once would both replace it.
    lock_claims(*actor.readable_brain_ids)
    task_id = actor.task_scope.task_id if actor.task_scope else None
    session = Session.objects.filter(task=task_id).select_related("source").first()
    if text:
        return contribute(actor, _as_contribution(text, payload, session))
    if session is None or (claim := write_handover(session)) is None:
        raise Invalid(
            "There is no captured session with edits or commits to list. Write the handover in "
            "`goal`, `done`, `dead_ends`, `next_steps` and `files`."
        )
    audit.record(actor, "memory.handover", claim)
    return describe_contribution(claim)


def write_handover(session: Session) -> Claim | None:
    """Keep the list of the session's work current, until its agent or a person takes over."""
    lock_claims(session.source.brain_id)
    handovers = _handovers_of(session)
    if written := handovers.exclude(origin=Claim.Proposer.RULE).filter(status__in=RECALLED).first():
        return written
    claim, finding = handovers.filter(origin=Claim.Proposer.RULE).first(), _list_work(session)
    if finding is None:
        return claim
    if claim is None:
        return record_finding(session.source, finding, Claim.Proposer.RULE)
    if claim.is_current and not claim.reviewed_at and claim.text != finding.text:
        claim.valid_from = session.last_event_at
        reword_claim(claim, finding.text, finding.evidence)
    return claim


def is_substantial(session: Session) -> bool:
    """Return whether a session did enough to need a handover. More files need fewer steps."""
    is_edit = Q(kind=Passage.Kind.EDIT)
    counts = session.source.passages.aggregate(
        files=Count("target", filter=is_edit, distinct=True),
        steps=Count("pk", filter=is_edit | Q(kind=Passage.Kind.COMMAND)),
    )
    return bool(counts["steps"] >= {0: 15, 1: 5}.get(counts["files"], 3))


def _handovers_of(session: Session) -> QuerySet[Claim]:
    handovers = session.task.claims.filter(kind=Claim.Kind.HANDOVER, brain=session.source.brain_id)
    return handovers.exclude(by_retired_rule=True, status__in=RECALLED).order_by("-created_at")


def _as_contribution(
    text: str, payload: schemas.HandoverInput, session: Session | None
) -> schemas.ContributeInput:
    """Return a contribution that cites the session's work and replaces its last handover."""
    work = _list_work(session) if session else None
    quotes = [item.quote for item in work.evidence[:_WORK_CITED]] if work else []
    cited = [schemas.EvidenceInput(source=session and session.pk, quote=quote) for quote in quotes]
    earlier = _handovers_of(session).filter(status__in=RECALLED).first() if session else None
    return schemas.ContributeInput(
        text=text,
        kind=Claim.Kind.HANDOVER,
        repository=payload.repository,
        environment=payload.environment,
        evidence=[*payload.evidence, *cited][:20],
        replaces=earlier.pk if earlier and not earlier.reviewed_at else None,
    )


def _list_work(session: Session) -> Finding | None:
    """Return a handover of the session's branch, commits and files. It repeats no prompt."""
    passages = session.source.passages
    edits = passages.filter(kind=Passage.Kind.EDIT)
    last = edits.values("target").annotate(last=Max("position")).order_by("-last")[:_MOST_FILES]
    files = list(edits.filter(position__in=[row["last"] for row in last]))
    runs = passages.filter(kind=Passage.Kind.COMMAND, succeeded=True, target__contains="commit")
    commits = [
        (line, run)
        for run in reversed(runs.reverse()[: 4 * _MOST_COMMITS])
        for line in _COMMITTED.finditer(run.text)
    ][-_MOST_COMMITS:]
    if not (files or commits):
        return None
    sections = {
        "Branch": [as_code(session.branch)] if session.branch else [],
        "Commits": [f"{line[1]} {as_code(line[2])}" for line, _ in commits],
        "Files": [as_code(edit.target, 100) for edit in files],
    }
    evidence = [
        *(Evidence(line[0], run) for line, run in commits),
        *(Evidence(edit.text.partition("\n")[0], edit) for edit in files),
    ]
    return Finding(Claim.Kind.HANDOVER, _format(sections), evidence)


def _format(sections: Mapping[str, Sequence[str]]) -> str:
    lists = ("Branch", "Commits", "Files")
    return "\n".join(
        f"{name}: {', '.join(parts) if name in lists else ' '.join(map(_with_full_stop, parts))}"
        for name, parts in sections.items()
        if parts
    )


def _with_full_stop(sentence: str) -> str:
    return sentence if sentence.endswith((".", "!", "?", "。")) else f"{sentence.rstrip(':')}."
