"""The status and basis that a claim's evidence earns it, whoever proposed it."""

from collections.abc import Sequence

from memory.claims.checks import find_faults
from memory.claims.evidence import Evidence
from memory.claims.outside import OutsideContent
from memory.claims.verdicts import Verdict
from memory.language.sentences import is_question
from memory.language.stance import content_terms
from memory.models import Basis, Claim, Origin, Passage, ReasonCode

_FROM_OUTSIDE = Verdict(
    Claim.Status.HELD,
    "It rests on outside content, such as a fetched page or pasted text.",
    ReasonCode.OUTSIDE_CONTENT,
)
_NO_EVIDENCE = Verdict(
    Claim.Status.UNVERIFIED, "It rests only on what an agent wrote.", ReasonCode.NO_EVIDENCE
)
_UNREVIEWED_FINDING = Verdict(
    Claim.Status.UNVERIFIED,
    "It is an agent's finding, and this Brain shares those once they are reviewed.",
    ReasonCode.UNREVIEWED_FINDING,
    Basis.FINDING,
)
_RULINGS = (Claim.Kind.DECISION, Claim.Kind.CONSTRAINT)
_BASES = {Origin.USER: Basis.PERSON, Origin.DOCUMENT: Basis.PERSON, Origin.LOCAL: Basis.RESULT}

Origins = dict[Evidence, Origin]


def verify(claim: Claim, evidence: Sequence[Evidence]) -> Verdict:
    if faults := find_faults(claim, evidence):
        return faults[0].verdict
    if claim.origin == Claim.Proposer.PERSON:
        if {item.origin for item in evidence} == {Origin.OUTSIDE}:
            return _FROM_OUTSIDE
        return Verdict(Claim.Status.ACTIVE, basis=Basis.PERSON)

    by_rule, outside = (
        claim.origin == Claim.Proposer.RULE,
        OutsideContent(claim.author_id, evidence),
    )
    origins = {item: outside.origin_of(item, was_proven=by_rule) for item in evidence}
    if _rests_on_outside_content(claim, origins, outside):
        return _FROM_OUTSIDE
    counted = {item: origin for item, origin in origins.items() if _counts(item, origin)}
    if not counted:
        return _NO_EVIDENCE
    basis = _basis(claim, counted)
    if basis is Basis.FINDING and claim.brain.review_findings:
        return _UNREVIEWED_FINDING
    return Verdict(Claim.Status.ACTIVE, basis=basis)


def _rests_on_outside_content(claim: Claim, origins: Origins, outside: OutsideContent) -> bool:
    """A further quote, such as the user's "ok", does not make a page's words the team's."""
    # An error that the user pasted may well be the closest quote, beside the agent's diagnosis.
    weighed = {item: origin for item, origin in origins.items() if not item.is_pasted} or origins
    if weighed and weighed[_closest(claim, weighed)] is Origin.OUTSIDE:
        return True
    inside = [
        item.context if origin.is_trusted else item.quote
        for item, origin in origins.items()
        if origin is not Origin.OUTSIDE
    ]
    if inside and claim.origin == Claim.Proposer.RULE:
        return False
    vouched_for = "\n".join(inside)
    return outside.is_echoed_by(claim.text, unless=vouched_for) or outside.is_echoed_by(
        claim.applies_when, unless=f"{vouched_for}\n{claim.text}"
    )


def _counts(item: Evidence, origin: Origin) -> bool:
    """An agent's words count where a session captured them, and not in its own import."""
    assert item.passage is not None
    in_session = item.passage.kind in (Passage.Kind.REPLY, Passage.Kind.TOOL)
    return origin.is_trusted or (origin is Origin.AGENT and in_session)


def _basis(claim: Claim, origins: Origins) -> Basis:
    if claim.origin == Claim.Proposer.RULE:
        return _BASES.get(origins[_closest(claim, origins)], Basis.FINDING)
    if claim.kind == Claim.Kind.HANDOVER:
        return Basis.FINDING
    # A user who only asks has settled nothing.
    asserted = {
        item: origin
        for item, origin in origins.items()
        if origin is not Origin.USER or not all(map(is_question, item.sentences))
    }
    # It would open every session, so "Thanks, looks good" alone must not make it the user's rule.
    words = content_terms(claim.text)
    if claim.standing and not any(words & content_terms(item.quote) for item in origins):
        return Basis.FINDING
    if claim.kind in _RULINGS or claim.standing:
        has_persons_words = not {Origin.USER, Origin.DOCUMENT}.isdisjoint(asserted.values())
        return Basis.PERSON if has_persons_words else Basis.FINDING
    if not asserted:
        return Basis.FINDING
    return _BASES.get(asserted[_closest(claim, asserted)], Basis.FINDING)


def _closest(claim: Claim, origins: Origins) -> Evidence:
    """The quote that shares most words with the claim. A trusted one wins a tie."""
    words = content_terms(claim.text)
    return max(
        origins, key=lambda item: (len(words & content_terms(item.quote)), origins[item].is_trusted)
    )
