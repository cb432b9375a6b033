"""Find the stored claims that a new one repeats or contradicts, by their words."""

from posixpath import dirname

from django.db.models import IntegerField, Q, QuerySet
from django.db.models.expressions import RawSQL

from memory.claims.revising import competing_values
from memory.language.comparison import contradicts, overlap, resembles, restates
from memory.language.folders import is_within
from memory.models import Claim, ReasonCode, Trait

_COMPARED = 20
MOST_CONFLICTS = 3
# Its author can fix a claim that is held for one of these.
_FIXABLE = (
    ReasonCode.QUOTE_NOT_FOUND,
    ReasonCode.DETAIL_NOT_FOUND,
    ReasonCode.MISSTATED,
    ReasonCode.OUTSIDE_CONTENT,
    ReasonCode.CONTRADICTION,
    ReasonCode.PROPOSED_REPLACEMENT,
)
_RESUBMITTED_OVERLAP = 0.6


def find_withdrawn(claim: Claim) -> Claim | None:
    """Return a withdrawn claim that this one would bring back, perhaps in other words."""
    withdrawn = _overlapping(claim).filter(status=Claim.Status.WITHDRAWN)
    if claim.predicate and (same := _same_value(withdrawn, claim).first()):
        return same
    by_person = claim.origin == Claim.Proposer.PERSON
    for old in _closest(withdrawn, claim):
        if restates(old.text, claim.text) or (not by_person and resembles(old.text, claim.text)):
            return old
    return None


def find_duplicate(claim: Claim) -> Claim | None:
    """Return a claim that already says this, wherever this one would apply."""
    own_waiting = Q(status__in=[Claim.Status.UNVERIFIED, Claim.Status.HELD], author=claim.author_id)
    in_brain = Claim.objects.filter(
        brain=claim.brain_id,
        environment=claim.environment,
        folder=claim.folder,
        branch__in=["", claim.branch],
    )
    if claim.predicate:
        # A value that comes back after another is news, so a duplicate must hold at that time.
        ended_later = Q(
            status=Claim.Status.SUPERSEDED,
            valid_until__gt=claim.valid_from,
            trusted_at__isnull=False,
        )
        matches = _same_value(in_brain, claim).filter(
            Q(status=Claim.Status.ACTIVE) | own_waiting | ended_later,
            repository=claim.repository_id,
            valid_from__lte=claim.valid_from,
        )
        return matches.order_by("status").first()
    matches = in_brain.filter(
        Q(status=Claim.Status.ACTIVE) | own_waiting,
        Q(repository=claim.repository_id) | Q(repository=None, status=Claim.Status.ACTIVE),
        fingerprint=claim.fingerprint,
    )
    return next((old for old in matches.order_by("status") if restates(old.text, claim.text)), None)


def is_fixable(claim: Claim) -> bool:
    """Return whether the claim is held only for a check that it failed when it was sent."""
    return claim.reason_code in _FIXABLE and claim.trusted_at is None and claim.is_current


def find_failed_attempt(claim: Claim) -> Claim | None:
    """Return the held claim of the same task that an agent has reworded into this one."""
    if claim.task_id is None or claim.origin != Claim.Proposer.AGENT:
        return None
    attempts = Claim.objects.filter(
        task=claim.task_id, brain=claim.brain_id, origin=claim.origin, status=Claim.Status.HELD
    )
    for old in filter(is_fixable, _closest(attempts, claim)):
        keeps_headline = claim.applies_when and claim.applies_when == old.applies_when
        if keeps_headline or overlap(set(old.terms), set(claim.terms)) >= _RESUBMITTED_OVERLAP:
            return old
    return None


def find_conflicts(claim: Claim, *, is_trusted: bool) -> list[Claim]:
    """Return the active claims that this one seems to contradict."""
    if claim.predicate:
        # Between trusted values the later one wins, and so it does in a personal Brain.
        settles_itself = is_trusted or claim.brain.is_personal
        return [] if settles_itself else list(competing_values(claim))
    if claim.has_trait(Trait.EVENT):
        return []
    active = in_same_scope(claim).filter(status=Claim.Status.ACTIVE)
    others = _closest(active.exclude(kind__in=Claim.Kind.having(Trait.EVENT)), claim)
    near = (o for o in others if o.pk != claim.replaces_id and not in_different_folders(o, claim))
    return [other for other in near if contradicts(other.text, claim.text)][:MOST_CONFLICTS]


def in_same_scope(claim: Claim) -> QuerySet[Claim]:
    """Select the claims that it could contradict. A narrower scope only makes an exception."""
    place = {"environment": claim.environment, "folder": claim.folder, "branch": claim.branch}
    return _overlapping(claim).filter(**place)


def in_different_folders(one: Claim, other: Claim) -> bool:
    """Return whether both claims name files, and these lie in unrelated folders."""
    ours, theirs = ({dirname(path) for path in claim.files} for claim in (one, other))
    is_near = any(is_within(a, b) or is_within(b, a) for a in ours for b in theirs)
    return bool(ours and theirs) and not is_near


def _overlapping(claim: Claim) -> QuerySet[Claim]:
    """Select the Brain's other claims whose scope overlaps this claim's."""
    others = Claim.objects.filter(brain=claim.brain_id).exclude(pk=claim.pk)
    if claim.repository_id:
        others = others.filter(Q(repository=None) | Q(repository=claim.repository_id))
    if claim.folder:
        others = others.filter(folder__in=["", claim.folder])
    return others.filter(environment__in=["", claim.environment]) if claim.environment else others


def _same_value(claims: QuerySet[Claim], claim: Claim) -> QuerySet[Claim]:
    return claims.filter(
        subject=claim.subject, predicate=claim.predicate, value__iexact=claim.value
    )


def _closest(claims: QuerySet[Claim], claim: Claim) -> QuerySet[Claim]:
    """Select the claims that share most terms with this one."""
    shared = RawSQL(
        "(SELECT count(*) FROM unnest(memory_claim.terms) term WHERE term = ANY(%s))",
        [claim.terms],
        output_field=IntegerField(),
    )
    # A near duplicate lacks at most a few of these words, and long words are the selective ones.
    longest = sorted(claim.terms, key=len)[-4:]
    related = claims.filter(Q(terms__overlap=longest) | Q(fingerprint=claim.fingerprint))
    return related.order_by(shared.desc(), "-created_at")[:_COMPARED]
