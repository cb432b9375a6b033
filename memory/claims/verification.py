"""Check a claim against its evidence, and decide its status and basis, whoever proposed it.

Its quotes and details must occur in the sources, and it must not twist a quote. Comparing words
cannot judge a rewording, so meaning is checked only where the claim nearly repeats its quote.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.db.models import Q, QuerySet

from memory.claims.evidence import Evidence, OutsideContent, Verdict
from memory.language import specifics
from memory.language.comparison import borrows_a_value, nearly_repeats, reverses
from memory.language.negations import flipped_sentence
from memory.language.sentences import (
    content_terms,
    flips_negation,
    is_question,
    is_supposition,
    sentences,
)
from memory.language.specifics import identifiers_in, is_number_word, measures_in, missing_from
from memory.language.terms import terms_of
from memory.models import Basis, Claim, Origin, Passage, ReasonCode, Trait
from recollect_client._shared.text import clip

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
_BASES = {Origin.USER: Basis.PERSON, Origin.DOCUMENT: Basis.PERSON, Origin.LOCAL: Basis.RESULT}

_Origins = dict[Evidence, Origin]

_SUPPORTED_SHARE = 0.6
_PASSAGES_AT_ONCE = 100
_MOST_DETAILS = 60


class Fault(NamedTuple):
    """A failed check, with the reason to store and the advice for the claim's author."""

    code: ReasonCode
    reason: str
    advice: str

    @property
    def verdict(self) -> Verdict:
        return Verdict(Claim.Status.HELD, self.reason, self.code)


def verify(claim: Claim, evidence: Sequence[Evidence]) -> Verdict:
    """Return the status and basis that the evidence gives a claim."""
    if faults := find_faults(claim, evidence):
        return faults[0].verdict
    if claim.origin == Claim.Proposer.PERSON:
        if {item.origin for item in evidence} == {Origin.OUTSIDE}:
            return _FROM_OUTSIDE
        return Verdict(Claim.Status.ACTIVE, basis=Basis.PERSON)

    by_rule = claim.origin == Claim.Proposer.RULE
    outside = OutsideContent(claim.brain, claim.author_id, evidence)
    origins = {item: outside.origin_of(item, was_proven=by_rule) for item in evidence}
    if _rests_on_outside_content(claim, origins, outside):
        return _FROM_OUTSIDE
    counted = {item: origin for item, origin in origins.items() if _is_admissible(item, origin)}
    if not counted:
        return _NO_EVIDENCE
    basis = _basis(claim, counted)
    if basis is Basis.FINDING and claim.brain.review_findings:
        return _UNREVIEWED_FINDING
    return Verdict(Claim.Status.ACTIVE, basis=basis)


def find_faults(claim: Claim, evidence: Sequence[Evidence]) -> list[Fault]:
    """Return every fault at once, so that an agent can fix them in one try."""
    faults = [_lost_quote(item) for item in evidence if item.passage is None]
    if evidence:
        faults += _invented_details(claim, evidence, _surrounding_passages(claim, evidence))
    # A rule only copies, and a handover's quotes are the work that it sums up.
    if not faults and claim.origin != Claim.Proposer.RULE and claim.kind != Claim.Kind.HANDOVER:
        faults += _misstatements(claim, evidence)
    return faults


def is_supported(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Return whether these quotes support the claim by themselves, with no session around them.

    It decides whether a claim outlives the loss of its other evidence, and what Ask may show.
    """
    words = content_terms(claim.text) - content_terms(claim.author.username)
    known = content_terms("\n".join(item.context for item in evidence))
    prose = "\n".join(sentence for item in evidence if item.is_prose for sentence in item.sentences)
    return (
        len(words & known) >= _SUPPORTED_SHARE * len(words) > 0
        and not _invented_details(claim, evidence, Passage.objects.none())
        and not flips_negation(claim.text, prose)
        and not _misstatements(claim, evidence)
    )


def _rests_on_outside_content(claim: Claim, origins: _Origins, outside: OutsideContent) -> bool:
    """Return whether the claim comes from a page or paste, even with a user's "ok" beside it."""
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
    if outside.is_echoed_by(claim.text, unless=vouched_for):
        return True
    return outside.is_echoed_by(claim.applies_when, unless=f"{vouched_for}\n{claim.text}")


def _is_admissible(item: Evidence, origin: Origin) -> bool:
    """Return whether a quote counts. An agent's words do only if a session captured them."""
    assert item.passage is not None
    in_session = item.passage.kind in (Passage.Kind.REPLY, Passage.Kind.TOOL)
    return origin.is_trusted or (origin is Origin.AGENT and in_session)


def _basis(claim: Claim, origins: _Origins) -> Basis:
    """Return whether the claim rests on a person's words, a result, or an agent's finding."""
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
    if claim.has_trait(Trait.RULING) or claim.standing:
        has_persons_words = not {Origin.USER, Origin.DOCUMENT}.isdisjoint(asserted.values())
        return Basis.PERSON if has_persons_words else Basis.FINDING
    if not asserted:
        return Basis.FINDING
    return _BASES.get(asserted[_closest(claim, asserted)], Basis.FINDING)


def _closest(claim: Claim, origins: _Origins) -> Evidence:
    """Return the quote that shares most words with the claim. A trusted one wins a tie."""
    words = content_terms(claim.text)
    return max(
        origins, key=lambda item: (len(words & content_terms(item.quote)), origins[item].is_trusted)
    )


def _lost_quote(item: Evidence) -> Fault:
    return Fault(
        ReasonCode.QUOTE_NOT_FOUND,
        "A quote does not occur in the evidence that it cites.",
        f"This quote was not found: “{clip(item.quote, 200)}”. Copy one unbroken stretch, word "
        "for word, from the user, one of your replies, a result or a file that you read.",
    )


def _surrounding_passages(claim: Claim, evidence: Sequence[Evidence]) -> QuerySet[Passage]:
    """Select the passages of the claim's session and of the sources that it quotes."""
    quoted = [item.passage for item in evidence if item.passage and item.passage.pk]
    sources = {passage.source_id for passage in quoted}
    if claim.task and hasattr(claim.task, "session"):
        sources.add(claim.task.session.pk)
    passages = Passage.objects.filter(source__in=sources)
    if claim.created_at is None:
        return passages
    # When it is checked again, the agent may since have repeated its own invention.
    until = max([claim.created_at, *(passage.at for passage in quoted if passage.at)])
    return passages.exclude(origin=Origin.AGENT, at__gt=until)


def _invented_details(
    claim: Claim, evidence: Sequence[Evidence], surroundings: QuerySet[Passage]
) -> list[Fault]:
    """Return a fault if the claim has a name, number or path that its sources lack."""
    quoted = "\n".join(item.context for item in evidence if item.passage)
    session = getattr(claim.task, "session", None)
    scope = [claim.author.username, claim.repository, claim.environment, session and session.branch]
    known = "\n".join([quoted, *(str(part) for part in scope if part)])
    unquoted = missing_from(known, claim.text)
    headline = " ".join(f"`{token}`" for token in identifiers_in(claim.applies_when))
    unquoted += missing_from("\n".join([known, *claim.files]), headline)
    if not content_terms(claim.value) <= set(terms_of(known)):
        unquoted.append(claim.value)
    if claim.origin != Claim.Proposer.RULE:
        unquoted += specifics.swapped_opening_name(quoted, claim.text)

    # A count in words, as in "for three reasons", is the writer's own unless a quote gives one.
    retells = any(map(is_number_word, identifiers_in(quoted))) or re.search(r"\b\d\b", quoted)
    details = [d for d in dict.fromkeys(unquoted) if retells or not is_number_word(d)]
    inside = surroundings.exclude(origin=Origin.OUTSIDE)
    # The agent wrote the command that fetched a page.
    fetches = surroundings.filter(origin=Origin.OUTSIDE).values_list("target", flat=True)
    unseen = [detail for detail in details[:_MOST_DETAILS] if not _occurs(detail, inside)]
    missing = [detail for detail in unseen if missing_from("\n".join(fetches), f"`{detail}`")]
    missing += details[_MOST_DETAILS:] + specifics.in_other_units(quoted, claim.text)
    # A long session holds most small numbers, so one that is not quoted must keep its unit.
    missing += [
        written
        for (number, unit), written in measures_in(claim.text).items()
        if number not in missing
        and missing_from(known, number)
        and not any((number, unit) in measures_in(text) for text in _texts_with(number, inside))
    ]
    return [_detail_fault(missing, surroundings)] if missing else []


def _detail_fault(missing: Sequence[str], surroundings: QuerySet[Passage]) -> Fault:
    named = ", ".join(f"“{detail[:60]}”" for detail in list(dict.fromkeys(missing))[:8])
    advice = "Leave that out, or write it as the user, a result or your earlier replies did."
    if all(_occurs(detail, surroundings.filter(origin=Origin.OUTSIDE)) for detail in missing):
        reason = f"Only outside content mentions {named}."
        return Fault(ReasonCode.OUTSIDE_CONTENT, reason, f"{reason} {advice}")
    reason = f"Its evidence does not mention {named}."
    return Fault(ReasonCode.DETAIL_NOT_FOUND, reason, f"Nothing here mentions {named}. {advice}")


def _occurs(detail: str, passages: QuerySet[Passage]) -> bool:
    return all(
        any(not missing_from(text, f"`{part}`") for text in _texts_with(part, passages))
        for part in specifics.parts_of(detail)
    )


def _texts_with(detail: str, passages: QuerySet[Passage]) -> Iterator[str]:
    """Yield the texts that may hold the detail: those with the pieces that its spellings share."""
    digits = re.findall(r"\d{1,3}$|\d{1,3}(?=\D)", detail)
    words = sorted(re.findall(r"[A-Za-z]{2,}", detail), key=len)[-2:]
    if is_number_word(detail):
        words = []  # It may be written in digits.
    is_quantity = re.fullmatch(r"v?[\d.,:]+-?[A-Za-z]*", detail)
    pieces = digits if is_quantity else [word[:5].removesuffix("s") for word in words]
    holding = passages.filter(*(Q(text__icontains=piece) for piece in pieces))
    return holding.order_by("-pk").values_list("text", flat=True).iterator(_PASSAGES_AT_ONCE)


def _misstatements(claim: Claim, evidence: Sequence[Evidence]) -> list[Fault]:
    """Return a fault if the claim flips, reverses or overstates a sentence that it quotes."""
    prose = [sentence for item in evidence if item.is_prose for sentence in item.sentences]
    repeated = [
        (ours, theirs)
        for ours in sentences(claim.text)
        for theirs in prose
        if nearly_repeats(ours, theirs)
    ]
    if quote := flipped_sentence(claim.text, [s for s in prose if not is_question(s)]):
        reason = "It affirms what its evidence denies, or denies what its evidence affirms."
    elif quote := next((theirs for ours, theirs in repeated if reverses(ours, theirs)), ""):
        reason = "It reverses an order or a limit that its evidence gives."
    elif borrows_a_value(claim.text, prose):
        quote, reason = " ".join(prose), "Its evidence gives that value for something else."
    elif repeated and all(item.is_prose for item in evidence) and _only_asks(claim, prose):
        quote, reason = repeated[0][1], "Its evidence only asks or supposes, which settles nothing."
    else:
        return []
    advice = f"{reason} Reread “{clip(quote, 300)}”. "
    advice += "If the claim is right, word that part as the quote does, or quote what settled it."
    return [Fault(ReasonCode.MISSTATED, reason, advice)]


def _only_asks(claim: Claim, prose: Sequence[str]) -> bool:
    keeps_the_doubt = is_supposition(claim.text)
    # "Can you remember that…?" is put as a question, and tells all the same.
    return all(
        "remember that" not in sentence.casefold()
        and (is_question(sentence) or (is_supposition(sentence) and not keeps_the_doubt))
        for sentence in prose
    )
