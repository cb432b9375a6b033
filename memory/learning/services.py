from uuid import UUID

from django.db import transaction

from brains import audit
from brains.locks import hold_until_commit
from memory.claims.recording import Proposal, record_claim
from memory.learning.findings import Finding
from memory.learning.fixes import find_fixes
from memory.learning.requests import find_requests
from memory.models import Claim, Session, Source

_RULES = (find_fixes, find_requests)
# How far back a failure may lie from the run that proves its fix.
_PASSAGES_OF_CONTEXT = 300


@transaction.atomic
def learn_from_session(source_id: UUID) -> None:
    """Run the rules over what is new in a session. A second run finds nothing new."""
    sessions = Session.objects.filter(pk=source_id)
    hold_until_commit("session", sessions.values_list("task", flat=True).first())
    session = sessions.select_related("source").first()
    if session is None or session.learn_due_at is None:
        return
    recent = session.source.passages.filter(
        position__gte=session.learned_count - _PASSAGES_OF_CONTEXT
    )
    passages = list(recent.order_by("at", "position"))
    for rule in _RULES:
        for finding in rule(passages):
            if any(passage.position >= session.learned_count for passage in finding.passages):
                _record(session.source, finding)
    sessions.update(learned_count=session.passage_count, learn_due_at=None)


def _record(source: Source, finding: Finding) -> None:
    claim, is_new = record_claim(
        Proposal(
            brain=source.brain,
            author=source.author,
            device_id=source.device_id,
            proposer=Claim.Proposer.RULE,
            kind=finding.kind,
            text=finding.text,
            evidence=finding.evidence,
            repository=source.repository,
            environment=source.environment,
            valid_from=max(passage.at or source.created_at for passage in finding.passages),
        )
    )
    audit.record_by_server(claim.brain_id, "memory.learn", claim, source=source.pk, new=is_new)
