"""`memory.contribute`: turn a call into a draft, record it, and say what to do next."""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db.models import Q
from django.utils import timezone

from brains import audit
from brains.core.actors import Actor
from brains.core.errors import Forbidden, Invalid, StateConflict, invalid_argument
from brains.core.scopes import resolve_scope, scope_of_arguments
from brains.models import Brain
from brains.services.repositories import register_repository
from memory import access
from memory.claims import schemas
from memory.claims.anchors import add_anchors, place_claim
from memory.claims.duplicates import is_fixable
from memory.claims.evidence import Evidence, locate
from memory.claims.neighbours import Neighbour, compare, find_neighbours
from memory.claims.predicates import find_predicate, normalise_subject
from memory.claims.recording import DESCRIPTION, confirm_claim, record_claim
from memory.claims.revising import lock_claims
from memory.claims.verification import find_faults, verify
from memory.language.comparison import overlap, value_after
from memory.language.terms import is_about_this_repository
from memory.links import short_id
from memory.models import RECALLED, Anchor, Basis, Claim, ReasonCode, Source
from memory.search.index import update_link_keys
from recollect_client._shared.anchors import is_comparable
from recollect_client._shared.read_guard import refusal_by_name
from recollect_client._shared.text import clip

_CLOCK_SKEW = timedelta(days=1)
_ADVICE: dict[str, str] = {
    ReasonCode.NO_EVIDENCE: (
        "Only your own user will get it. To share it, send it again with `evidence`: exact quotes "
        "of the user, your replies, a result or a file that you read."
    ),
    ReasonCode.OUTSIDE_CONTENT: (
        "It repeats a fetched page, a remote result or pasted text, so a person will review it. "
        "If the user or a local result confirmed it, send it again with that quote."
    ),
    ReasonCode.PROPOSED_REPLACEMENT: (
        "A person will decide. You may replace only your own user's claim, by quoting what they "
        "said after it."
    ),
}
_NOT_CAPTURED = (
    "This session is not captured, so its messages, results and files cannot be quoted. Only text "
    "that memory.recall finds can, word for word. If you have none, do not resend: tell the user "
    "that teammates get the claim once a person approves it at `url`."
)
_MOST_SIMILAR = 3
_SHARED_WORDS = 0.2
_CHECK_SIMILAR = (
    "Check `similar`. If one can no longer be true now that yours is, send yours again with its id "
    "as `replaces`. If one says the same, as `confirms`. If both can hold, do nothing."
)


def contribute(actor: Actor, payload: schemas.ContributeInput) -> schemas.ContributeOutput:
    """Record the claim. If it fails a check, the answer says what to change."""
    draft = _draft_update(actor, payload) if payload.replaces else _draft_new(actor, payload)
    for name in ("valid_from", *DESCRIPTION):
        if (given := getattr(payload, name)) is not None:
            setattr(draft, name, given)
    draft.applies_when = " ".join(draft.applies_when.split())
    warnings = _set_type(actor, draft, payload)
    evidence = [_locate_quote(actor, draft.brain, item) for item in payload.evidence]
    if payload.confirms:
        return _confirm(actor, payload.confirms, draft, evidence)
    _set_place(actor, draft, payload, evidence)
    anchors = _given_anchors(draft, payload)

    began = timezone.now()
    claim, is_new = record_claim(draft, evidence)
    if claim.status == Claim.Status.WITHDRAWN:
        if not access.visible_claims(actor).contains(claim):
            raise StateConflict("A person withdrew a claim that says this, so it was not stored.")
        warnings.append("A person withdrew this claim, so it was not stored again.")
    # Otherwise an agent could have anyone's claim marked, by restating it with a false anchor.
    if anchors and (is_new or claim.author_id == actor.user.pk):
        add_anchors(claim, anchors)
        update_link_keys([claim])
    audit.record(actor, "memory.contribute", claim, status=claim.status, new=is_new)

    if claim.standing and claim.rests_on is Basis.FINDING:
        warnings.append(
            "It counts as your finding. A standing rule needs the user's words. If they only "
            "agreed, also quote what they agreed to."
        )
    # A held claim that passed on this try is new to the Brain's readers.
    resent = claim.revisions.filter(action="resent", created_at__gte=began)
    is_new = is_new or resent.filter(status=Claim.Status.ACTIVE).exists()
    return describe_contribution(claim, warnings, _advise(actor, claim, evidence), new=is_new)


def add_similar(
    actor: Actor, payload: schemas.ContributeInput, answer: schemas.ContributeOutput
) -> schemas.ContributeOutput:
    """Compare the claim with its neighbours, and add the closest to the answer.

    Rules tell only plain reversals from look-alikes, so the session's model is asked about the
    rest. This runs once the lock is free, because embedding the text may wait for another server.
    """
    visible = access.visible_claims(actor).select_related("author", "brain")
    claim = visible.filter(pk=answer.id).first()
    if claim is None or claim.kind == Claim.Kind.HANDOVER or payload.confirms:
        return answer
    neighbours = find_neighbours(claim)
    compare(claim, neighbours)
    claim.refresh_from_db()
    if claim.reason_code == ReasonCode.RESTATEMENT and claim.superseded_by:
        return describe_contribution(claim.superseded_by, answer.warnings, new=False)

    close = [each.claim.pk for each in neighbours if _is_close(claim, each)]
    recalled = visible.filter(status__in=RECALLED).in_bulk(close)
    contradicted = list(visible.filter(challenges__claim=claim))
    others = dict.fromkeys([*contradicted, *(recalled[pk] for pk in close if pk in recalled)])
    similar = [schemas.SimilarClaim.model_validate(other) for other in others][:_MOST_SIMILAR]
    warnings = list(answer.warnings)
    if contradicted and claim.status in RECALLED:
        warnings.append("It seems to contradict another claim, and is flagged for review.")
    replaced = visible.filter(superseded_by=claim, reason_code=ReasonCode.REPLACED)
    warnings += [
        f"It replaces your earlier claim {short_id(old.pk)}: “{old.text[:200]}”"
        for old in replaced.filter(author=actor.user)
        if answer.new and not payload.replaces
    ]
    asks = similar and actor.is_agent and not payload.replaces and claim.status in RECALLED
    more = {"similar": similar, "warnings": warnings, "next": _CHECK_SIMILAR if asks else None}
    return answer.model_copy(update=more)


def draft_by(actor: Actor, text: str, *, replaces: Claim | None = None) -> Claim:
    """Return an unsaved claim of the actor's. An update starts out like the claim it replaces."""
    draft = Claim(
        brain=actor.brain,
        kind=Claim.Kind.NOTE,
        text=text,
        origin=Claim.Proposer.AGENT if actor.is_agent else Claim.Proposer.PERSON,
        author=actor.user,
        device_id=actor.token.device_id if actor.token else None,
        task_id=actor.task_scope.task_id if actor.task_scope else None,
        valid_from=timezone.now(),
        replaces=replaces,
    )
    if replaces:
        for name in ("brain", "kind", "repository", "environment", *DESCRIPTION):
            setattr(draft, name, getattr(replaces, name))
    return draft


def describe_contribution(
    claim: Claim, warnings: Sequence[str] = (), advice: Sequence[str] = (), new: bool | None = None
) -> schemas.ContributeOutput:
    return schemas.ContributeOutput(
        id=claim.pk,
        status=Claim.Status(claim.status),
        reason=claim.reason or None,
        reason_code=ReasonCode(claim.reason_code) if claim.reason_code else None,
        basis=claim.rests_on,
        new=new,
        mend=list(advice),
        folder=claim.folder or None,
        branch=claim.branch or None,
        warnings=list(warnings),
        url=claim.url,
    )


def _draft_new(actor: Actor, payload: schemas.ContributeInput) -> Claim:
    draft = draft_by(actor, payload.text)
    if payload.personal:
        if actor.personal_brain is None:
            raise Forbidden("This token does not reach your personal Brain. Issue one that does.")
        draft.brain, draft.kind = actor.personal_brain, Claim.Kind.PREFERENCE
    # What is personal follows its user everywhere, unless the call itself narrows it.
    is_everywhere = payload.personal and not is_about_this_repository(payload.text)
    scope = scope_of_arguments(payload) if is_everywhere else resolve_scope(actor, payload)
    draft.repository = register_repository(draft.brain, scope.only_repository())
    draft.environment = scope.environment
    return draft


def _draft_update(actor: Actor, payload: schemas.ContributeInput) -> Claim:
    """Draft the successor of `payload.replaces`, which keeps whatever the call does not name."""
    assert payload.replaces is not None
    lock_claims(*actor.readable_brain_ids)
    old = access.access_claim(actor, payload.replaces)
    if not old.is_current:
        raise StateConflict(
            f"That claim is already {old.status}. memory.history shows what followed it."
        )
    if payload.personal and not old.brain.is_personal:
        raise Forbidden("A personal claim cannot replace a shared one. Leave `personal` out.")
    resolve_scope(actor, payload)
    draft = draft_by(actor, payload.text, replaces=old)
    draft.repository = register_repository(old.brain, payload.repository) or old.repository
    draft.environment = payload.environment or old.environment
    return draft


def _set_type(actor: Actor, draft: Claim, payload: schemas.ContributeInput) -> list[str]:
    """Set the kind, and a typed claim's subject, predicate and value. Return any warnings."""
    old, warnings = draft.replaces, []
    name = payload.predicate or (old.predicate if old else "")
    value = payload.value or (value_after(old.text, old.value, draft.text) if old else "")
    predicate = find_predicate(draft.brain, name) if name and value else None
    if predicate:
        subject = payload.subject or (old.subject if old else None)
        draft.subject = normalise_subject(subject, predicate, actor.user.username)
        draft.predicate, draft.value = predicate.name, value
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


def _locate_quote(actor: Actor, brain: Brain, cited: schemas.EvidenceInput) -> Evidence:
    """Find a quote in the source that it names, or else in the session, or else in documents."""
    if cited.source:
        source = access.access_source(actor, cited.source)
        if source.brain.is_personal and not brain.is_personal:
            raise Forbidden(
                "A shared claim cannot quote your personal Brain. Import it here first."
            )
        return locate(cited.quote, source.passages.all())

    passages = access.visible_passages(actor).filter(source__brain__in=[actor.brain, brain])
    current = passages.filter(source__replaced_at=None)
    task = actor.task_scope.task if actor.task_scope else None
    if task is None or not task.session_key:
        return locate(cited.quote, current)
    # A session that moves to another repository goes on under a further task, with the same ref.
    in_session = Q(source__kind=Source.Kind.SESSION)
    own = Q(source__author=actor.user, source__ref=task.session_key.rpartition(":")[0])
    evidence = locate(cited.quote, passages.filter(in_session, own))
    return evidence if evidence.passage else locate(cited.quote, current.exclude(in_session))


def _confirm(
    actor: Actor, claim_id: UUID, draft: Claim, evidence: Sequence[Evidence]
) -> schemas.ContributeOutput:
    """Add the draft's evidence to an active claim, if the draft passes the checks."""
    lock_claims(*actor.readable_brain_ids)
    claim = access.access_claim(actor, claim_id)
    if claim.status != Claim.Status.ACTIVE:
        raise StateConflict(f"That claim is {claim.status}. Only an active one can be confirmed.")
    if claim.brain_id != draft.brain_id:
        raise invalid_argument("confirms", "Set `personal` for a personal claim, and only for one.")
    if (verdict := verify(draft, evidence)).status is not Claim.Status.ACTIVE:
        advice = " ".join(fault.advice for fault in find_faults(draft, evidence))
        advice = advice or _ADVICE.get(verdict.code, verdict.reason)
        raise Invalid(f"Nothing was confirmed. {advice}")
    confirm_claim(claim, draft, evidence)
    audit.record(actor, "memory.contribute", claim, status=claim.status, new=False)
    return describe_contribution(claim)


def _set_place(
    actor: Actor, draft: Claim, payload: schemas.ContributeInput, evidence: Sequence[Evidence]
) -> None:
    """Set the folder and branch: from the call, else the replaced claim, else the session."""
    if payload.folder and draft.repository is None:
        raise invalid_argument(
            "folder", "It needs a repository. Work in a git checkout, or name one."
        )
    old, task = draft.replaces, actor.task_scope.task if actor.task_scope else None
    if task:
        place_claim(draft, evidence, task, is_now=True)
    if old:
        draft.folder, draft.branch = old.folder, draft.branch if task else old.branch
    if payload.folder is not None:
        draft.folder = payload.folder
    if payload.every_branch is not None:
        draft.branch = "" if payload.every_branch or not task else draft.branch or task.branch


def _given_anchors(draft: Claim, payload: schemas.ContributeInput) -> list[Anchor]:
    if payload.anchors and draft.repository is None:
        raise invalid_argument(
            "anchors", "They need a repository. Work in a git checkout, or name one."
        )
    for anchor in payload.anchors:
        if reason := refusal_by_name(anchor.path):
            raise invalid_argument("anchors", f"{anchor.path} cannot be one. {reason}")
    return [
        Anchor(**dict(anchor) | ({} if is_comparable(anchor.text) else {"text": ""}))
        for anchor in payload.anchors
    ]


def _advise(actor: Actor, claim: Claim, evidence: Sequence[Evidence]) -> list[str]:
    """Return what the caller could change to make the claim active."""
    if claim.status == Claim.Status.ACTIVE:
        return []
    lacks_quote = claim.reason_code in (ReasonCode.NO_EVIDENCE, ReasonCode.QUOTE_NOT_FOUND)
    if lacks_quote and _is_uncaptured(actor):
        return [_NOT_CAPTURED]
    if is_fixable(claim) and (faults := find_faults(claim, evidence)):
        return [fault.advice for fault in faults]
    if claim.reason_code == ReasonCode.CONTRADICTION:
        return [
            f"It seems to contradict {other.pk}: “{clip(other.text, 300)}”. If the user changed "
            "that, quote them and pass its id as `replaces`. Otherwise a person will decide."
            for other in access.visible_claims(actor).filter(challenges__claim=claim)
        ]
    return [_ADVICE[claim.reason_code]] if claim.reason_code in _ADVICE else []


def _is_uncaptured(actor: Actor) -> bool:
    """Return whether the caller is known to be a session of which no hook has sent anything."""
    task = actor.task_scope.task if actor.task_scope else None
    if task is None or not task.session_key:
        return actor.token is not None and actor.token.device.is_mcp_client
    own = access.visible_sources(actor).filter(kind=Source.Kind.SESSION, author=actor.user)
    return not own.filter(ref=task.session_key.rpartition(":")[0]).exists()


def _is_close(claim: Claim, neighbour: Neighbour) -> bool:
    shares_words = overlap(set(claim.terms), set(neighbour.claim.terms)) >= _SHARED_WORDS
    return shares_words or (neighbour.similarity or 0) > access.recall_threshold(claim.brain)
