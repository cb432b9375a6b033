from collections.abc import Sequence
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from brains import audit
from brains.access import personal_brain_of
from brains.locks import hold_until_commit
from memory.claims.outside import OutsideContent
from memory.claims.predicates import find_predicate, name_subject
from memory.claims.recording import recheck_quotes, record_claim, reword_claim
from memory.claims.revising import lock_claims
from memory.learning.findings import Finding
from memory.learning.fixes import find_fixes
from memory.learning.handovers import compose_handover, is_substantial
from memory.learning.investigations import find_root_causes
from memory.learning.scheduling import queue_learning
from memory.learning.statements import find_statements
from memory.llm.backlog import queue_windows
from memory.models import Claim, Passage, Session, Source

_RULES = (find_statements, find_fixes, find_root_causes)
# How far back a failure may lie from the run that proves its fix.
_PASSAGES_OF_CONTEXT = 300
_OPENING_PASSAGES = 10


@transaction.atomic
def learn_from_session(source_id: UUID) -> None:
    """Run the rules over what is new in a session. A second run finds nothing new."""
    sessions = Session.objects.filter(pk=source_id)
    hold_until_commit("session", sessions.values_list("task", flat=True).first())
    session = sessions.select_related("source__author", "source__brain").first()
    if session is None or session.learn_due_at is None:
        return
    if session.learn_due_at > timezone.now():
        queue_learning(session)
        return
    source = session.source
    lock_claims(source.brain_id, personal_brain_of(source.author).pk)
    passages = _recent_passages(session)
    fresh = [passage for passage in passages if passage.position >= session.learned_count]
    for rule in _RULES:
        for finding in rule(passages):
            if any(passage.position >= session.learned_count for passage in finding.passages):
                record_finding(source, finding, Claim.Proposer.RULE)
    if is_substantial(passages):
        write_handover(session, passages)
    own_claims = Claim.objects.filter(
        author=source.author, brain__in=[source.brain, personal_brain_of(source.author)]
    )
    recheck_quotes(own_claims, source.passages.filter(position__gte=session.learned_count))
    queue_windows(source, fresh)
    sessions.update(learned_count=session.passage_count, learn_due_at=None)


def record_finding(source: Source, finding: Finding, proposer: Claim.Proposer) -> Claim | None:
    session = source.session if source.kind == Source.Kind.SESSION else None
    draft = Claim(
        brain=source.brain,
        kind=finding.kind,
        text=finding.text,
        origin=proposer,
        author=source.author,
        learned_from=source,
        device_id=source.device_id,
        task_id=session.task_id if session else None,
        repository=source.repository,
        environment=source.environment,
        valid_from=max((p.at for p in finding.passages if p.at), default=source.created_at),
    )
    if finding.personal:
        # It must reach nobody else, so without a way into the personal Brain it is dropped.
        if not (session and session.reaches_personal_brain):
            return None
        draft.brain, draft.repository, draft.environment = (
            personal_brain_of(source.author),
            None,
            "",
        )
    if finding.value and (predicate := find_predicate(draft.brain, finding.predicate)):
        draft.subject = name_subject(finding.subject, predicate, source.author.username)
        draft.predicate, draft.value = predicate.name, finding.value
    claim, is_new = record_claim(draft, finding.evidence)
    audit.record_by_server(claim.brain_id, "memory.learn", claim, source=source.pk, new=is_new)
    return claim


def write_handover(session: Session, passages: Sequence[Passage] | None = None) -> Claim | None:
    """A session has one handover, which follows it until a person has decided on it."""
    source = session.source
    is_outside = OutsideContent(source.author_id).is_echoed_by
    finding = compose_handover(passages or _recent_passages(session), is_outside)
    lock_claims(source.brain_id)
    claim = session.task.claims.filter(kind=Claim.Kind.HANDOVER, origin=Claim.Proposer.RULE).first()
    if finding is None:
        return claim
    if claim is None:
        return record_finding(source, finding, Claim.Proposer.RULE)
    if claim.is_current and not claim.reviewed_at and claim.text != finding.text:
        claim.valid_from = session.last_event_at
        reword_claim(claim, finding.text, finding.evidence)
    return claim


def _recent_passages(session: Session) -> list[Passage]:
    wanted = Q(position__gte=session.learned_count - _PASSAGES_OF_CONTEXT) | Q(
        position__lt=_OPENING_PASSAGES, kind=Passage.Kind.PROMPT
    )
    return list(session.source.passages.filter(wanted).order_by("at", "position"))
