"""Which words a text affirms, and which it negates."""

import re
from collections import defaultdict
from enum import Enum
from typing import NamedTuple

from memory.language.sentences import CODE_SPAN
from memory.language.terms import EXACT, terms_of


class Stance(Enum):
    AFFIRMED = "+"
    NEGATED = "-"
    # The subject of a negated verb: "Redis" in "Redis is not used".
    SUBJECT_OF_NEGATION = "?"


class Word(NamedTuple):
    term: str
    stance: Stance


Stances = dict[str, set[Stance]]

_CLAUSE_BREAK = re.compile(
    r"""[.!?:](?=\s|$) | [;\n()\u2013\u2014] | \s-+\s | ,(?!(?:\ \w+,)*(?:\ \w+)?\ n?or\b)
      | \b(?:but|because|cause|since|so|when|if|unless|except|otherwise|although|while|until)\b
      | \band\b(?=\ (?:never|not|no|don'?t|do\ not|always|then|we|it)\b)
      | (?<!not\ )(?<!n't\ )(?<!nt\ )(?<!never\ )(?<!ever\ )(?<!to\ )(?<!longer\ )\b(?=use\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_NEGATES_VERB = re.compile(
    r"never|no|cannot|none|nothing|nobody|neither|avoids?|\w+n't"
    r"|(?:do|does|did|is|are|was|ca|wo|should|must|would|could|has|have)nt"
)
_CONTRASTS = frozenset({"not", "without", "instead-of"})
_AUXILIARIES = re.compile(
    r"do|does|did|is|are|was|were|can|will|should|must|may|has|have|\w+'(?:s|re)"
)
_PROHIBITS = re.compile(r"\b(?:forbidden|banned|prohibited|disallowed|off[- ]limits)\b")
_OPPOSITES = {
    "disable": "enable",
    "disabled": "enabled",
    "false": "true",
    "optional": "mandatory",
    "unsafe": "safe",
    "unsupported": "supported",
}
# They frame a statement without being what it is about.
_FRAMING = frozenset(
    terms_of(
        """always ever only must need shall use prefer decide decision chose choose agree note
        remember user team project repo repository currently now longer anymore instead every all
        fail pass fix change edit add remove ran run goal done dead end next step file root cause
        configure set allow question"""
    )
)


def words_of(text: str) -> list[Word]:
    """What a text is about, in order, with the stance on each word."""
    # A negation inside code belongs to the code, not to the sentence around it.
    text = CODE_SPAN.sub(lambda span: " " + re.sub(r"\W+", "/", span[1] or span[2]) + " ", text)
    clauses = _CLAUSE_BREAK.split(text.replace("\u2019", "'"))
    return [word for clause in clauses for word in _read(clause) if word.term not in _FRAMING]


def content_terms(text: str) -> set[str]:
    return {word.term for word in words_of(text)}


def stances_of(text: str) -> Stances:
    stances: Stances = defaultdict(set)
    for word in words_of(text):
        stances[word.term].add(word.stance)
    return stances


def flips_negation(claim: Stances, evidence: Stances) -> bool:
    shared = claim.keys() & evidence.keys()
    yes, no = {Stance.AFFIRMED}, {Stance.NEGATED}
    if any((claim[word], evidence[word]) in ((yes, no), (no, yes)) for word in shared):
        return True
    # They share only a subject, of which one side denies something and the other denies nothing.
    return bool(shared) and any(
        all(denying[word] == {Stance.SUBJECT_OF_NEGATION} for word in shared)
        and all(stances == {Stance.AFFIRMED} for stances in affirming.values())
        for denying, affirming in ((claim, evidence), (evidence, claim))
    )


def _read(clause: str) -> list[Word]:
    clause = re.sub(r"(?i)\b(?:instead of|rather than)\b", "instead-of", clause)
    clause = re.sub(
        r"(?i)\b(?:not (?:only|just)|no matter|(?:do not|don'?t|never) forget)\b", " ", clause
    )
    is_negated = bool(_PROHIBITS.search(clause.casefold()))
    words: list[Word] = []
    previous = ""
    for token in _PROHIBITS.sub(" ", clause).split():
        folded = token.casefold().strip("\"'*_,.!?")
        negates_verb = folded in _OPPOSITES or bool(
            _NEGATES_VERB.fullmatch(folded)
            or (folded == "not" and _AUXILIARIES.fullmatch(previous))
        )
        if negates_verb and not is_negated:
            words = [Word(word.term, Stance.SUBJECT_OF_NEGATION) for word in words]
        if negates_verb or folded in _CONTRASTS:
            is_negated = not is_negated
            token = _OPPOSITES.get(folded, "")
        stance = Stance.NEGATED if is_negated else Stance.AFFIRMED
        words += [Word(term, stance) for term in terms_of(token) if not term.startswith(EXACT)]
        previous = folded
    return words
