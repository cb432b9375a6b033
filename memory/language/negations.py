"""Find a negation that a statement adds to a phrase of its evidence, or drops from one.

Only the few words around a negation are compared. Wider scopes raise a false alarm on most real
sentences, which negate one thing and affirm another.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from memory.language.comparison import overlap
from memory.language.sentences import CODE_SPAN, content_terms, flips_negation, sentences
from memory.language.terms import EXACT, terms_of

_NEGATION = re.compile(
    r"(?i)\b(?:not(?! only| just)|no|never|cannot|without|\w+n't|(?:do|does|did|is|ca|wo)nt)\b(?!-)"
)
# These turn a phrase down less plainly. They agree with a negation, and contradict nothing.
_REJECTION = re.compile(
    r"(?i)\b(?:instead of|rather than|unless|nor|none|nothing|zero|regardless|stops"
    r"|(?:reject|avoid|drop|skip|lack|prevent|unnecessar|ignor)\w*)\b"
)
_FORBIDS = re.compile(r"(?i)\b(?:(?:must|should) ?n[o']t|never|do not|don't|avoid)\b")
_TELLS_OF_THE_PAST = re.compile(r"(?i)\b(?:was|were|had been) \w+ing\b|\bused to\b")
_SPELT_WORD = re.compile(r"[\w-]+")
_PREFIXED = re.compile(r"(?:un|non-?)([a-z]{4,})")
_CLAUSE_BREAK = re.compile(
    r"(?i)[,;:](?=\s)|[()\u2013\u2014]|\s-+\s|\b(?:but|because|since|so|when|while|which)\b"
)
# A negation passes over these to the word that it is about.
_LIGHT = frozenset(
    terms_of("use must need shall may longer really properly actually always ever yet even")
)
_WORDS_AFTER = 3
# How many characters around a negation are read. The whole clause would take quadratic time.
_REACH = 300
_SAME_SENTENCE = 0.65


class _Denial(NamedTuple):
    head: str  # The word that is negated.
    words: set[str]


class _Clause(NamedTuple):
    sentence: str
    words: set[str]
    negations: list[_Denial]
    rejections: list[_Denial]


class _Side:
    """The clauses of a statement or of its evidence, indexed by their words."""

    def __init__(self, side: Sequence[str]) -> None:
        self.clauses = [clause for sentence in side for clause in _clauses(sentence)]
        denials = [each for clause in self.clauses for each in clause.negations + clause.rejections]
        self._denied_heads = {denial.head for denial in denials}
        self._denied_pairs = {pair for denial in denials for pair in _pairs_in(denial.words)}
        # These two hold positions in `clauses`.
        self._holding: dict[str, set[int]] = defaultdict(set)
        self._plain: set[int] = set()
        for position, clause in enumerate(self.clauses):
            for word in clause.words:
                self._holding[word].add(position)
            if not (clause.negations or clause.rejections):
                self._plain.add(position)

    def affirming(self, denial: _Denial, *, needs_head: bool) -> _Clause | None:
        """Return the first clause that holds the denied phrase, unless any clause denies it too."""
        pairs = _pairs_in(denial.words)
        if denial.head in self._denied_heads or pairs & self._denied_pairs:
            return None
        with_head, plain = self._holding[denial.head], set() if needs_head else self._plain
        # An identifier is telling enough by itself.
        found = with_head & plain if denial.head.startswith(EXACT) else set()
        for one, other in pairs:
            for allowed in (with_head, plain):
                found |= allowed & self._holding[one] & self._holding[other]
        return self.clauses[min(found)] if found else None


def flipped_sentence(statement: str, evidence: Sequence[str]) -> str:
    """Return the sentence of the evidence whose negation the statement flips, or nothing."""
    if found := _retold_and_flipped(statement, evidence) or _flipped_by_prefix(statement, evidence):
        return found
    ours, theirs = _Side(sentences(statement)), _Side(evidence)
    for clause in ours.clauses:
        for denial in clause.negations:
            affirming = theirs.affirming(denial, needs_head=False)
            if affirming and not _draws_a_lesson(clause.sentence, affirming.sentence):
                return affirming.sentence
    # A claim often tells the same in other words, so a dropped negation needs the very word.
    for clause in theirs.clauses:
        if any(ours.affirming(denial, needs_head=True) for denial in clause.negations):
            return clause.sentence
    return ""


def _draws_a_lesson(ours: str, theirs: str) -> bool:
    """Return whether it forbids what the evidence only says was once being done."""
    return bool(_FORBIDS.search(ours) and _TELLS_OF_THE_PAST.search(theirs))


def _retold_and_flipped(statement: str, evidence: Sequence[str]) -> str:
    """Return a sentence of nearly the same words that takes another stance on one of them."""
    theirs = {sentence: content_terms(sentence) for sentence in evidence}
    for ours in sentences(statement):
        terms = content_terms(ours)
        same = [s for s in theirs if overlap(terms, theirs[s]) >= _SAME_SENTENCE]
        if same and all(flips_negation(ours, s) for s in same):
            return same[0]
    return ""


def _flipped_by_prefix(statement: str, evidence: Sequence[str]) -> str:
    """Return a sentence that differs as "unsafe" does from "safe", with no plain negation."""
    ours = set(_SPELT_WORD.findall(statement.casefold()))
    for sentence in evidence:
        theirs = set(_SPELT_WORD.findall(sentence.casefold()))
        for one, other, text in ((ours, theirs, sentence), (theirs, ours, statement)):
            stems = {found[1] for word in one - other if (found := _PREFIXED.fullmatch(word))}
            for stem in stems & (other - one):
                if not re.search(rf"{_NEGATION.pattern}(?: \w+){{0,2}} {stem}", text):
                    return sentence
    return ""


def _pairs_in(words: set[str]) -> set[tuple[str, str]]:
    return set(combinations(sorted(words), 2))


def _clauses(sentence: str) -> Iterator[_Clause]:
    # A negation inside code belongs to the code, not to the sentence around it.
    text = CODE_SPAN.sub(lambda span: re.sub(r"\W+", "/", span[1] or span[2]), sentence)
    for clause in _CLAUSE_BREAK.split(text.replace("\u2019", "'")):
        negations = list(_denials(clause, _NEGATION, words_before=1))
        rejections = list(_denials(clause, _REJECTION, words_before=0))
        yield _Clause(sentence, set(_words(clause)), negations, rejections)


def _denials(clause: str, pattern: re.Pattern[str], *, words_before: int) -> Iterator[_Denial]:
    for found in pattern.finditer(clause):
        start, end = found.span()
        before = list(islice(_words(clause[max(0, start - _REACH) : start], step=-1), words_before))
        after = list(islice(_words(clause[end : end + _REACH]), _WORDS_AFTER))
        if before or after:
            yield _Denial((after or before)[0], {*before, *after})


def _words(text: str, *, step: int = 1) -> Iterator[str]:
    """Yield a term for each word or identifier that says something, backwards if `step` is -1."""
    words = map(_term, _NEGATION.sub(" ", text).split()[::step])
    return (word for word in words if word and word not in _LIGHT)


def _term(word: str) -> str:
    terms = terms_of(word)
    parts = "".join(term for term in terms if not term.startswith(EXACT))
    return EXACT + parts if parts and terms[0].startswith(EXACT) else parts
