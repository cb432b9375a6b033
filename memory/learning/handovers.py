"""Handovers. The agent writes one; without that, a session leaves its branch, commits and files."""

import re
from collections.abc import Mapping, Sequence

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Invalid
from brains.core.sql import columns_of, instance_from
from memory.claims import schemas
from memory.claims.contributing import contribute, describe_contribution
from memory.claims.evidence import Evidence
from memory.claims.recording import reword_claim
from memory.claims.revising import lock_claims
from memory.learning.findings import Finding, as_code, fetch_passages, record_finding
from memory.models import RECALLED, Claim, Passage, Session
from memory.search.sql import fetch

_MOST_FILES = 10
_MOST_COMMITS = 5
# As git prints it: [main 1a2b3c4] Round totals half-even
_COMMITTED = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,40})\] (.{1,200})", re.MULTILINE)
_WORK_CITED = 6

# These run after every turn. They leave out what is uploaded meanwhile, which belongs to the next.
_OF_SESSION = "source_id = %(source)s AND position < %(end)s"
_SIZE_OF_WORK = f"""
    SELECT count(DISTINCT target) FILTER (WHERE kind = 'edit'), count(*)
    FROM memory_passage WHERE {_OF_SESSION} AND kind IN ('edit', 'command')
"""
# The last edit of each of the latest files, and the latest commands that may have committed.
_WORK = f"""
    SELECT {columns_of(Passage, "passage")} FROM memory_passage passage
    WHERE source_id = %(source)s AND position = ANY(
        ARRAY(
            SELECT max(position) FROM memory_passage WHERE {_OF_SESSION} AND kind = 'edit'
            GROUP BY target ORDER BY 1 DESC LIMIT {_MOST_FILES}
        ) || ARRAY(
            SELECT position FROM memory_passage
            WHERE {_OF_SESSION} AND kind = 'command' AND succeeded AND strpos(target, 'commit') > 0
            ORDER BY position DESC LIMIT {4 * _MOST_COMMITS}
        )
    )
    ORDER BY position
"""
_HANDOVERS = f"""
    SELECT {columns_of(Claim, "claim")} FROM memory_claim claim
    WHERE task_id = %s AND kind = 'handover'
"""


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
    listed = [each for each in handovers if each.origin == Claim.Proposer.RULE]
    if written := _latest_recalled([each for each in handovers if each not in listed]):
        return written
    claim, finding = next(iter(listed), None), _list_work(session)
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
    [(files, steps)] = fetch(_SIZE_OF_WORK, {"source": session.pk, "end": session.passage_count})
    return bool(steps >= {0: 15, 1: 5}.get(files, 3))


def _handovers_of(session: Session) -> list[Claim]:
    """Return the session's handovers, newest first, but no recalled one of a retired rule."""
    claims = (instance_from(Claim, row) for row in fetch(_HANDOVERS, [session.task_id]))
    handovers = [
        claim
        for claim in claims
        if claim.brain_id == session.source.brain_id
        and not (claim.by_retired_rule and claim.status in RECALLED)
    ]
    return sorted(handovers, key=lambda claim: claim.created_at, reverse=True)


def _latest_recalled(handovers: Sequence[Claim]) -> Claim | None:
    return next((claim for claim in handovers if claim.status in RECALLED), None)


def _as_contribution(
    text: str, payload: schemas.HandoverInput, session: Session | None
) -> schemas.ContributeInput:
    """Return a contribution that cites the session's work and replaces its last handover."""
    work = _list_work(session) if session else None
    quotes = [item.quote for item in work.evidence[:_WORK_CITED]] if work else []
    cited = [schemas.EvidenceInput(source=session and session.pk, quote=quote) for quote in quotes]
    earlier = _latest_recalled(_handovers_of(session)) if session else None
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
    work = fetch_passages(_WORK, session.source, end=session.passage_count)
    files = [passage for passage in work if passage.kind == Passage.Kind.EDIT]
    runs = [passage for passage in work if passage.kind == Passage.Kind.COMMAND]
    commits = [(line, run) for run in runs for line in _COMMITTED.finditer(run.text)]
    commits = commits[-_MOST_COMMITS:]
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
