from django.utils import timezone

from brains import audit
from brains.actors import Actor
from brains.errors import Forbidden
from brains.models import Brain
from brains.scopes import resolve_scope, scope_of_arguments
from brains.services.repositories import register_repository
from memory.access import access_source, visible_passages
from memory.claims import schemas
from memory.claims.evidence import Evidence, locate
from memory.claims.recording import Proposal, record_claim
from memory.links import link_to
from memory.models import Claim


def contribute(actor: Actor, payload: schemas.ContributeInput) -> schemas.ContributeOutput:
    brain = _personal_brain(actor) if payload.personal else actor.brain
    # What is personal follows its user everywhere, unless the call itself narrows it.
    scope = scope_of_arguments(payload) if payload.personal else resolve_scope(actor, payload)
    claim, is_new = record_claim(
        Proposal(
            brain=brain,
            author=actor.user,
            device_id=actor.token.device_id if actor.token else None,
            proposer=Claim.Proposer.AGENT if actor.is_agent else Claim.Proposer.PERSON,
            kind=payload.kind or Claim.Kind.NOTE,
            text=payload.text,
            evidence=[_find(actor, brain, item) for item in payload.evidence],
            repository=register_repository(brain, scope.only_repository()),
            environment=scope.environment,
            valid_from=payload.valid_from or timezone.now(),
        )
    )
    audit.record(actor, "memory.contribute", claim, status=claim.status, new=is_new)
    return schemas.ContributeOutput(
        id=claim.pk,
        status=Claim.Status(claim.status),
        reason=claim.reason or None,
        url=link_to(claim),
    )


def _personal_brain(actor: Actor) -> Brain:
    if actor.personal_brain is None:
        raise Forbidden("This token does not reach your personal Brain. Issue one that does.")
    return actor.personal_brain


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
