"""Learning from a session by rule, and turning any finding into a claim.

When a session is learned from: at the end of a turn, or once it has gone quiet.

`memory.handover`: a handover now, in the caller's words, or else of the session's work.
"""

from datetime import timedelta
from itertools import chain
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from brains import audit
from brains.access import personal_brain_of
from brains.core.actors import Actor
from brains.core.database import advisory_lock, enqueue_at
from brains.core.errors import Invalid
from brains.services.repositories import register_repository
from memory.claims import schemas
from memory.claims.anchors import place_claim
from memory.claims.contributing import contribute, describe_contribution
from memory.claims.predicates import find_predicate, name_subject
from memory.claims.recording import recheck_claims, record_claim, reword_claim
from memory.claims.revising import lock_claims
from memory.language.terms import is_about_this_repository
from memory.learning.findings import Finding, format_handover, is_substantial, list_work
from memory.learning.fixes import find_fixes
from memory.learning.statements import find_changes, find_statements
from memory.llm.backlog import queue_windows
from memory.models import RECALLED, Claim, Session, Source

# A Brain's claims are locked for one batch at a time, so that other writers get their turn.
_BATCH_PASSAGES = 60
# How far back a failure may lie from the run that proves its fix.
_PASSAGES_OF_CONTEXT = 120
_UPLOAD_DELAY = timedelta(hours=1)

_WORK_CITED = 6


def learn_from_session(source_id: UUID) -> None:
    """Run the rules over what is new in a session. A second run finds nothing new."""
    while _learn_batch(source_id):
        pass


@transaction.atomic
def _learn_batch(source_id: UUID) -> bool:
    """Learn from the next passages, and return whether more are waiting."""
    sessions = Session.objects.filter(pk=source_id)
    advisory_lock("session", sessions.values_list("task", flat=True).first())
    session = sessions.select_related("source__author", "source__brain").first()
    if session is None or session.learn_due_at is None:
        return False
    if session.learn_due_at > timezone.now():
        queue_learning(session)
        return False
    source, start = session.source, session.learned_count
    end = min(start + _BATCH_PASSAGES, session.passage_count)
    brains = [source.brain_id, personal_brain_of(source.author).pk]
    lock_claims(*brains)
    window = source.passages.filter(position__range=(start - _PASSAGES_OF_CONTEXT, end - 1))
    passages = list(window.order_by("at", "position"))
    fresh = [passage for passage in passages if passage.position >= start]
    for finding in chain(find_statements(fresh), find_changes(source, fresh), find_fixes(passages)):
        if any(passage.position >= start for passage in finding.passages):
            record_finding(source, finding, Claim.Proposer.RULE)
    queue_windows(source, fresh)
    if end < session.passage_count:
        sessions.update(learned_count=end)
        return True
    if is_substantial(session):
        write_handover(session)
    _recheck(session, Claim.objects.filter(author=source.author, brain__in=brains))
    sessions.update(learned_count=end, learn_due_at=None)
    return False


def _recheck(session: Session, own_claims: QuerySet[Claim]) -> None:
    """Check again the held claims that this session's late events may bear out."""
    names_no_session = Q(task__session=None, created_at__gte=timezone.now() - _UPLOAD_DELAY)
    waiting = own_claims.filter(Q(task=session.task_id) | names_no_session)
    recheck_claims(waiting, session.source.passages.all())


def record_finding(source: Source, finding: Finding, proposer: Claim.Proposer) -> Claim | None:
    session = source.session if source.kind == Source.Kind.SESSION else None
    draft = Claim(
        brain=source.brain,
        kind=finding.kind,
        text=finding.text,
        applies_when=finding.applies_when,
        files=list(finding.files),
        standing=finding.standing,
        origin=proposer,
        author=source.author,
        learned_from=source,
        device_id=source.device_id,
        task_id=session.task_id if session else None,
        repository=source.repository,
        environment=source.environment,
        folder=source.folder,
        valid_from=max((p.at for p in finding.passages if p.at), default=source.created_at),
    )
    if finding.personal:
        # It must reach nobody else, so without a way into the personal Brain it is dropped.
        if not (session and session.reaches_personal_brain):
            return None
        draft.brain, draft.repository = personal_brain_of(source.author), None
        draft.environment = ""
        if source.repository and any(is_about_this_repository(e.quote) for e in finding.evidence):
            draft.repository = register_repository(draft.brain, source.repository.key)
    elif session:
        place_claim(draft, finding.evidence, session.task, is_now=False)
    if finding.value and (predicate := find_predicate(draft.brain, finding.predicate)):
        draft.subject = name_subject(finding.subject, predicate, source.author.username)
        draft.predicate, draft.value = predicate.name, finding.value
    claim, is_new = record_claim(draft, finding.evidence)
    audit.record_by_server(claim.brain_id, "memory.learn", claim, source=source.pk, new=is_new)
    return claim


def write_handover(session: Session) -> Claim | None:
    """Keep the list of the session's work current, until its agent or a person takes over."""
    lock_claims(session.source.brain_id)
    handovers = handovers_of(session)
    if written := handovers.exclude(origin=Claim.Proposer.RULE).filter(status__in=RECALLED).first():
        return written
    claim, finding = handovers.filter(origin=Claim.Proposer.RULE).first(), list_work(session)
    if finding is None:
        return claim
    if claim is None:
        return record_finding(session.source, finding, Claim.Proposer.RULE)
    if claim.is_current and not claim.reviewed_at and claim.text != finding.text:
        claim.valid_from = session.last_event_at
        reword_claim(claim, finding.text, finding.evidence)
    return claim


def handovers_of(session: Session) -> QuerySet[Claim]:
    handovers = session.task.claims.filter(kind=Claim.Kind.HANDOVER, brain=session.source.brain_id)
    return handovers.exclude(by_retired_rule=True, status__in=RECALLED).order_by("-created_at")


def schedule_learning(session: Session, *, now: bool) -> None:
    """Set the session's due time, which the caller saves in the same transaction as the job."""
    moment, was_due_at = timezone.now(), session.learn_due_at
    if was_due_at and was_due_at <= moment:
        return  # Its job is waiting for a worker, and will see these events too.
    session.learn_due_at = moment + timedelta(seconds=0 if now else settings.QUIET_SECONDS)
    # A job that finds the time put off queues itself again, so one is enough.
    if now or was_due_at is None:
        queue_learning(session)


def queue_learning(session: Session) -> None:
    assert session.learn_due_at is not None
    enqueue_at(session.learn_due_at, "memory.tasks.learn_session", str(session.pk))


def due_sessions() -> QuerySet[Session]:
    return Session.objects.filter(learn_due_at__lte=timezone.now())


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
