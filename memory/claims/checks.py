"""The checks that a claim must pass: its quotes and details occur, and it does not twist a quote.

Words prove where a claim came from. They cannot judge a rewording, so the checks of meaning apply
only where the claim nearly repeats its quote.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import Q, QuerySet

from memory.claims.evidence import Evidence
from memory.claims.verdicts import Verdict
from memory.language.comparison import borrows_a_value, denies, nearly_repeats, reverses
from memory.language.sentences import is_question, is_supposition, sentences
from memory.language.specifics import (
    identifiers_in,
    in_other_units,
    missing_from,
    swapped_opening_name,
)
from memory.language.stance import content_terms, flips_negation, stances_of
from memory.language.terms import terms_of
from memory.models import Claim, Origin, Passage, ReasonCode
from recollect_client._text import clip

_SUPPORTED_SHARE = 0.6
_PASSAGES_PER_DETAIL = 100
_MOST_DETAILS = 60


class Fault(NamedTuple):
    code: ReasonCode
    reason: str
    mend: str

    @property
    def verdict(self) -> Verdict:
        return Verdict(Claim.Status.HELD, self.reason, self.code)


def find_faults(claim: Claim, evidence: Sequence[Evidence]) -> list[Fault]:
    """Return every fault at once, so that an agent can mend them in one try."""
    faults = [_lost_quote(item) for item in evidence if item.passage is None]
    if evidence:
        faults += _invented_details(claim, evidence, _surroundings(claim, evidence))
    # A rule only copies, and a handover's quotes are the work that it sums up.
    if not faults and claim.origin != Claim.Proposer.RULE and claim.kind != Claim.Kind.HANDOVER:
        faults += _misstatements(claim, evidence)
    return faults


def is_supported(claim: Claim, evidence: Sequence[Evidence]) -> bool:
    """Whether these quotes say it by themselves, with no session around them.

    It decides whether a claim outlives the loss of its other evidence, and what Ask may show.
    """
    words = content_terms(claim.text) - content_terms(claim.author.username)
    known = content_terms("\n".join(item.context for item in evidence))
    prose = "\n".join(sentence for item in evidence if item.is_prose for sentence in item.sentences)
    return (
        len(words & known) >= _SUPPORTED_SHARE * len(words) > 0
        and not _invented_details(claim, evidence, Passage.objects.none())
        and not flips_negation(stances_of(claim.text), stances_of(prose))
        and not _misstatements(claim, evidence)
    )


def _lost_quote(item: Evidence) -> Fault:
    return Fault(
        ReasonCode.QUOTE_NOT_FOUND,
        "A quote does not occur in the evidence that it cites.",
        f"This quote was not found: “{clip(item.quote, 200)}”. Copy one unbroken stretch, word "
        "for word, from the user, one of your replies, a result or a file that you read.",
    )


def _surroundings(claim: Claim, evidence: Sequence[Evidence]) -> QuerySet[Passage]:
    """The passages of the claim's session and of the sources that it quotes."""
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
        unquoted += swapped_opening_name(quoted, claim.text)

    details = list(dict.fromkeys(unquoted))
    inside = surroundings.exclude(origin=Origin.OUTSIDE)
    missing = [d for d in details[:_MOST_DETAILS] if not _occurs(d, inside)]
    missing += details[_MOST_DETAILS:] + in_other_units(quoted, claim.text)
    if not missing:
        return []
    named = ", ".join(f"“{detail[:60]}”" for detail in list(dict.fromkeys(missing))[:8])
    mend = "Leave that out, or write it as the user, a result or your earlier replies did."
    if all(_occurs(detail, surroundings.filter(origin=Origin.OUTSIDE)) for detail in missing):
        reason = f"Only outside content mentions {named}."
        return [Fault(ReasonCode.OUTSIDE_CONTENT, reason, f"{reason} {mend}")]
    reason = f"Its evidence does not mention {named}."
    return [Fault(ReasonCode.DETAIL_NOT_FOUND, reason, f"Nothing here mentions {named}. {mend}")]


def _occurs(detail: str, passages: QuerySet[Passage]) -> bool:
    # The database narrows by a piece that every spelling of the detail has.
    pieces = sorted(re.findall(r"[^\W\d_]+|\d{1,3}", detail), key=len)
    stems = [piece if piece.isdigit() else piece[:5] for piece in pieces]
    numbers = [stem for stem in stems if stem.isdigit()] if detail[:1].isdigit() else []
    holds_it = Q.create([("text__icontains", stem) for stem in numbers or stems[-2:]])
    texts = passages.filter(holds_it).order_by("-pk").values_list("text", flat=True)
    return any(
        not missing_from(text, f"`{detail}`") for text in texts.iterator(_PASSAGES_PER_DETAIL)
    )


def _misstatements(claim: Claim, evidence: Sequence[Evidence]) -> list[Fault]:
    prose = [sentence for item in evidence if item.is_prose for sentence in item.sentences]
    repeated = [
        (ours, theirs)
        for ours in sentences(claim.text)
        for theirs in prose
        if nearly_repeats(ours, theirs)
    ]
    if quote := denies(claim.text, [sentence for sentence in prose if not is_question(sentence)]):
        reason = "It affirms what its evidence denies, or denies what its evidence affirms."
    elif quote := next((theirs for ours, theirs in repeated if reverses(ours, theirs)), ""):
        reason = "It reverses an order or a limit that its evidence gives."
    elif borrows_a_value(claim.text, prose):
        quote, reason = " ".join(prose), "Its evidence gives that value for something else."
    elif repeated and all(item.is_prose for item in evidence) and _only_asks(claim, prose):
        quote, reason = repeated[0][1], "Its evidence only asks or supposes, which settles nothing."
    else:
        return []
    mend = f"{reason} Reread “{clip(quote, 300)}”. Correct the claim, or quote what settled it."
    return [Fault(ReasonCode.MISSTATED, reason, mend)]


def _only_asks(claim: Claim, prose: Sequence[str]) -> bool:
    keeps_the_doubt = is_supposition(claim.text)
    # "Can you remember that…?" is put as a question, and tells all the same.
    return all(
        "remember that" not in sentence.casefold()
        and (is_question(sentence) or (is_supposition(sentence) and not keeps_the_doubt))
        for sentence in prose
    )
