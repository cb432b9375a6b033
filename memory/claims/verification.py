"""The status that a claim's evidence earns it, whoever proposed it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from memory.claims.evidence import Evidence
from memory.claims.outside import OutsideContent
from memory.language.comparison import borrows_a_value, reverses
from memory.language.sentences import CODE_SPAN, is_question, is_supposition
from memory.language.specifics import in_other_units, missing_from, names_in
from memory.language.stance import Stances, content_terms, flips_negation, stances_of
from memory.language.terms import terms_of
from memory.models import Claim, Origin

# The share of an agent's or model's words that trusted evidence must hold too. Without it, any
# true quote would make any statement active.
_SUPPORTED_SHARE = 0.6


class Verdict(NamedTuple):
    status: Claim.Status
    reason: str = ""


ACTIVE = Verdict(Claim.Status.ACTIVE)
QUOTE_NOT_FOUND = Verdict(
    Claim.Status.HELD, "A quote does not occur in the evidence that it cites."
)
_FROM_OUTSIDE = Verdict(
    Claim.Status.HELD, "It rests on outside content, such as a fetched page or pasted text."
)
_FROM_AGENT = Verdict(Claim.Status.UNVERIFIED, "It rests only on what an agent wrote.")
BEYOND_QUOTES = Verdict(Claim.Status.UNVERIFIED, "It says more than its quotes do.")


def verify(claim: Claim, evidence: Sequence[Evidence]) -> Verdict:
    if any(item.passage is None for item in evidence):
        return QUOTE_NOT_FOUND
    if evidence and (fault := find_fault(claim, evidence)):
        return Verdict(Claim.Status.HELD, fault)
    return _weigh_origins(claim, evidence)


def find_fault(claim: Claim, evidence: Sequence[Evidence]) -> str | None:
    if missing := _unsupported_specifics(claim, evidence):
        return f"Its evidence does not mention {', '.join(f'“{s[:60]}”' for s in missing[:3])}."
    if flips_negation(stances_of(claim.text), _stances(claim, evidence)):
        return "It affirms what its evidence denies, or denies what its evidence affirms."
    # A rule only copies, so only other proposers can twist a sentence.
    prose = [sentence for item in evidence if item.is_prose for sentence in item.sentences]
    if claim.origin != Claim.Proposer.RULE:
        if reverses(claim.text, " ".join(prose)):
            return "It reverses an order or a limit that its evidence gives."
        if borrows_a_value(claim.text, prose):
            return "Its evidence gives that value for something else."
    if not any(_asserts(item, claim) for item in evidence):
        return "Its evidence only asks or supposes, which settles nothing."
    return None


def _unsupported_specifics(claim: Claim, evidence: Sequence[Evidence]) -> list[str]:
    context = "\n".join(item.context for item in evidence)
    scope = f"{claim.author.username} {claim.repository or ''} {claim.environment}"
    missing = missing_from(f"{context}\n{scope}", claim.text)
    missing += in_other_units(context, claim.text)
    known = set(terms_of(f"{context}\n{scope}"))
    if not known.issuperset(content_terms(claim.value)):
        missing.append(claim.value)
    if claim.origin != Claim.Proposer.RULE:
        # A sentence's first word may be a name too: "Redis is…" where the evidence has "Kafka is…".
        theirs = content_terms(" ".join(names_in(context, leading=True))) - content_terms(
            claim.text
        )
        unsaid = content_terms(claim.text) - known
        if theirs and len(unsaid) == 1:
            missing += [n for n in names_in(claim.text, leading=True) if content_terms(n) == unsaid]
    return list(dict.fromkeys(missing))


def _stances(claim: Claim, evidence: Sequence[Evidence]) -> Stances:
    # Code that the claim copies from a command or edit has been checked letter by letter.
    copied = content_terms(claim.text) - content_terms(CODE_SPAN.sub(" ", claim.text))
    stances: Stances = defaultdict(set)
    for item in evidence:
        for word, found in stances_of("\n".join(item.sentences)).items():
            if item.is_prose or word not in copied:
                stances[word] |= found
    return stances


def _asserts(item: Evidence, claim: Claim) -> bool:
    if not item.is_prose or claim.kind == Claim.Kind.HANDOVER:
        return True
    keeps_the_doubt = is_supposition(claim.text)
    # "Can you remember that…?" is put as a question, and tells all the same.
    return any(
        "remember that" in sentence.casefold()
        or not (is_question(sentence) or (is_supposition(sentence) and not keeps_the_doubt))
        for sentence in item.sentences
    )


def _weigh_origins(claim: Claim, evidence: Sequence[Evidence]) -> Verdict:
    if claim.origin == Claim.Proposer.PERSON:
        only_outside = {item.origin for item in evidence} == {Origin.OUTSIDE}
        return _FROM_OUTSIDE if only_outside else ACTIVE

    by_rule = claim.origin == Claim.Proposer.RULE
    outside = OutsideContent(claim.author_id)
    origins = [outside.origin_of(item, was_proven=by_rule) for item in evidence]
    trusted = [item for item, o in zip(evidence, origins, strict=True) if o and o.is_trusted]
    if trusted and not by_rule and is_supported(claim, trusted):
        return ACTIVE
    if Origin.OUTSIDE in origins or (
        not (by_rule and trusted) and outside.is_echoed_by(claim.text)
    ):
        return _FROM_OUTSIDE
    if not trusted:
        return _FROM_AGENT
    # A rule cites a local result beside the agent's words only where it bears them out.
    if by_rule:
        return ACTIVE if Origin.LOCAL in origins or len(trusted) == len(evidence) else _FROM_AGENT
    return BEYOND_QUOTES if len(trusted) == len(evidence) else _FROM_AGENT


def is_supported(claim: Claim, trusted: Sequence[Evidence]) -> bool:
    """Whether this evidence holds most of the claim's words, and passes every check."""
    words = content_terms(claim.text) - content_terms(claim.author.username)
    known = content_terms("\n".join(item.context for item in trusted))
    is_covered = bool(words) and len(words & known) >= _SUPPORTED_SHARE * len(words)
    return is_covered and find_fault(claim, trusted) is None
