from datetime import timedelta

from django.utils import timezone

from brains import audit
from brains.actors import Actor
from brains.errors import Conflict, Forbidden, Invalid
from brains.models import Brain
from brains.scopes import resolve_scope, scope_of_arguments
from brains.services.repositories import register_repository
from memory.access import access_claim, access_source, visible_passages
from memory.claims import schemas
from memory.claims.anchoring import add_anchors
from memory.claims.evidence import Evidence, locate
from memory.claims.predicates import find_predicate, name_subject
from memory.claims.recording import record_claim
from memory.claims.revising import lock_claims
from memory.links import link_to
from memory.models import Anchor, Claim
from memory.recall.indexing import retie
from recollect_client._anchors import is_comparable
from recollect_client._read_guard import refusal_by_name

_CLOCK_SKEW = timedelta(days=1)


def contribute(actor: Actor, payload: schemas.ContributeInput) -> schemas.ContributeOutput:
    draft = _draft_update(actor, payload) if payload.replaces else _draft(actor, payload)
    warnings = _set_type(actor, draft, payload)
    evidence = [_find(actor, draft.brain, item) for item in payload.evidence]
    anchors = _anchors(draft, payload)
    claim, is_new = record_claim(draft, evidence)
    # Otherwise an agent could have anyone's claim marked, by restating it with a false anchor.
    if anchors and (is_new or claim.author_id == actor.user.pk):
        add_anchors(claim, anchors)
        retie([claim])
    audit.record(actor, "memory.contribute", claim, status=claim.status, new=is_new)
    if claim.status == Claim.Status.WITHDRAWN:
        warnings.append("A person withdrew this claim, so it was not stored again.")
    elif claim.status == Claim.Status.ACTIVE and claim.conflicts.exists():
        warnings.append("It seems to contradict another claim, and is flagged for review.")
    return describe_contribution(claim, warnings)


def describe_contribution(claim: Claim, warnings: list[str]) -> schemas.ContributeOutput:
    return schemas.ContributeOutput(
        id=claim.pk,
        status=Claim.Status(claim.status),
        reason=claim.reason or None,
        warnings=warnings,
        url=link_to(claim),
    )


def draft_by(actor: Actor, text: str) -> Claim:
    """An unsaved claim of this actor's, true from now."""
    return Claim(
        brain=actor.brain,
        kind=Claim.Kind.NOTE,
        text=text,
        origin=Claim.Proposer.AGENT if actor.is_agent else Claim.Proposer.PERSON,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        task_id=actor.task_scope.task_id if actor.task_scope else None,
        valid_from=timezone.now(),
    )


def _draft(actor: Actor, payload: schemas.ContributeInput) -> Claim:
    draft = draft_by(actor, payload.text)
    if payload.personal:
        if actor.personal_brain is None:
            raise Forbidden("This token does not reach your personal Brain. Issue one that does.")
        draft.brain, draft.kind = actor.personal_brain, Claim.Kind.PREFERENCE
    # What is personal follows its user everywhere, unless the call itself narrows it.
    scope = scope_of_arguments(payload) if payload.personal else resolve_scope(actor, payload)
    draft.repository = register_repository(draft.brain, scope.only_repository())
    draft.environment = scope.environment
    draft.valid_from = payload.valid_from or draft.valid_from
    return draft


def _draft_update(actor: Actor, payload: schemas.ContributeInput) -> Claim:
    """An update keeps whatever of the old claim the call does not name."""
    assert payload.replaces is not None
    lock_claims(*actor.readable_brain_ids)
    old = access_claim(actor, payload.replaces)
    if not old.is_current:
        raise Conflict(
            f"That claim is already {old.status}. memory.history shows what followed it."
        )
    if payload.personal and not old.brain.is_personal:
        raise Forbidden("A personal claim cannot replace a shared one. Leave `personal` out.")
    resolve_scope(actor, payload)
    draft = draft_by(actor, payload.text)
    draft.brain, draft.kind, draft.replaces = old.brain, old.kind, old
    draft.repository = register_repository(old.brain, payload.repository) or old.repository
    draft.environment = payload.environment or old.environment
    draft.valid_from = payload.valid_from or draft.valid_from
    return draft


def _set_type(actor: Actor, draft: Claim, payload: schemas.ContributeInput) -> list[str]:
    old, warnings = draft.replaces, []
    name = payload.predicate or (old.predicate if old else "")
    predicate = find_predicate(draft.brain, name) if name and payload.value else None
    if predicate:
        subject = payload.subject or (old.subject if old else None)
        draft.subject = name_subject(subject, predicate, actor.user.username)
        draft.predicate, draft.value = predicate.name, payload.value or ""
        draft.kind = Claim.Kind.PREFERENCE if predicate.about_person else Claim.Kind.FACT
    draft.kind = payload.kind or (old.kind if old else draft.kind)
    if predicate and draft.valid_from > timezone.now() + _CLOCK_SKEW:
        warnings.append("valid_from lies in the future, yet this value is the current one at once.")
    is_about_them = predicate and draft.subject == actor.user.username.casefold()
    if is_about_them and not draft.brain.is_personal:
        warnings.append("It is about you, but stored for the team. `personal` keeps it to you.")
    if not predicate and (payload.predicate or payload.value or payload.subject):
        draft.kind = Claim.Kind.NOTE if payload.predicate and payload.value else draft.kind
        warnings.append(
            "It is stored untyped: a typed claim needs a value, and a predicate that "
            "memory.predicates lists."
        )
    return warnings


def _anchors(draft: Claim, payload: schemas.ContributeInput) -> list[Anchor]:
    if payload.anchors and draft.repository is None:
        raise Invalid("anchors: They need a repository. Name one, or pass the session's task.")
    for anchor in payload.anchors:
        if reason := refusal_by_name(anchor.path):
            raise Invalid(f"anchors: {anchor.path} cannot be one. {reason}")
    return [
        Anchor(**dict(anchor) | ({} if is_comparable(anchor.text) else {"text": ""}))
        for anchor in payload.anchors
    ]


def _find(actor: Actor, brain: Brain, cited: schemas.EvidenceInput) -> Evidence:
    if cited.source:
        source = access_source(actor, cited.source)
        if source.brain.is_personal and not brain.is_personal:
            raise Forbidden(
                "A shared claim cannot quote your personal Brain. Import it here first."
            )
        return locate(cited.quote, source.passages.all())

    passages = visible_passages(actor).filter(source__brain__in=[actor.brain, brain])
    if actor.task_scope:
        own_session = passages.filter(source__session__task=actor.task_scope.task_id)
        if (evidence := locate(cited.quote, own_session)).passage:
            return evidence
    return locate(cited.quote, passages.filter(source__replaced_at=None))
