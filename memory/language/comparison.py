"""Whether two statements say the same, or are likely to contradict each other.

Finding a negation that a statement adds to a phrase of its evidence, or drops from one.

Only the few words around a negation are compared. Wider scopes raise a false alarm on most real
sentences, which negate one thing and affirm another.
"""

import hashlib
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from memory.language.sentences import (
    CODE_SPAN,
    Stance,
    content_terms,
    flips_negation,
    sentences,
    stances_of,
    words_of,
)
from memory.language.specifics import identifiers_in, is_identifier, missing_from
from memory.language.terms import EXACT, terms_of

_TOKEN = re.compile(r"`[^`\n]+`|\w+(?:[./:@'-]\w+)*")
# A word after one of these says where a statement applies, not what it says.
_QUALIFIES = frozenset({"for", "in", "of", "on", "during", "under"})
_CLOSE = 0.75
_REPEATED = 0.6
_CONVERSES = (
    ("before", "after"),
    ("least", "most"),
    ("above", "below"),
    ("over", "under"),
    ("more", "less"),
    ("more", "fewer"),
    ("minimum", "maximum"),
    ("min", "max"),
)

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
_PREFIXED = re.compile(r"(?:un|non-?)([a-z]{4,})")
_CLAUSE_BREAK = re.compile(
    r"(?i)[,;:](?=\s)|[()\u2013\u2014]|\s-+\s|\b(?:but|because|since|so|when|while|which)\b"
)
# A negation passes over these to the word that it is about.
_LIGHT = frozenset(
    terms_of("use must need shall may longer really properly actually always ever yet even")
)
_WORDS_AFTER = 3
_SHARED_WORDS = 2
_SAME_SENTENCE = 0.65


def fingerprint(text: str) -> str:
    """Equal for statements of the same words and specifics, in any phrasing."""
    words = sorted({(word.term, word.stance is Stance.NEGATED) for word in words_of(text)})
    # Case matters in a flag: -v is not -V.
    specifics = [
        token if token.startswith("-") else token.casefold() for token in identifiers_in(text)
    ]
    is_denial = any(word.stance is not Stance.AFFIRMED for word in words_of(text))
    essence = [words or text.casefold().split(), specifics, is_denial, re.findall("[<>=+%#]", text)]
    return hashlib.sha256(repr(essence).encode()).hexdigest()


def restates(one: str, other: str) -> bool:
    return fingerprint(one) == fingerprint(other) and not _exchanges_words(one, other)


def resembles(one: str, other: str) -> bool:
    """Looser than `restates`: a few words may be added or dropped, but no specific or negation."""
    specifics = [{token.casefold() for token in identifiers_in(text)} for text in (one, other)]
    ours, theirs = content_terms(one), content_terms(other)
    is_part = ours <= theirs or theirs <= ours
    return (
        specifics[0] == specifics[1]
        and is_part
        and overlap(ours, theirs) >= 2 / 3
        and not contradicts(one, other)
    )


def contradicts(one: str, other: str) -> bool:
    if overlap(content_terms(one), content_terms(other)) >= _CLOSE and flips_negation(
        stances_of(one), stances_of(other)
    ):
        return True
    return _exchanges_words(one, other) or _differs_in_one_value(one, other)


def nearly_repeats(statement: str, evidence: str) -> bool:
    """Whether most of the statement's words are the evidence's."""
    ours = content_terms(statement)
    return len(ours & content_terms(evidence)) >= _REPEATED * len(ours) > 0


def reverses(statement: str, evidence: str) -> bool:
    """As "after migrations" does to "before migrations", or "at least 3" to "at most 3"."""
    ours, theirs = (set(pairwise(_tokens(text))) for text in (statement, evidence))
    return any(
        (other, following) in theirs
        for word, following in ours - theirs
        for pair in _CONVERSES
        if word in pair
        for other in set(pair) - {word}
    )


def borrows_a_value(statement: str, evidence: Sequence[str]) -> bool:
    """The sentences that say this give another value. Ours stands in one about something else."""
    values = identifiers_in(statement)
    words = content_terms(statement) - content_terms(" ".join(values))
    saying_it = [s for s in evidence if words <= content_terms(s) and identifiers_in(s)]
    if len(values) != 1 or not words or not saying_it:
        return False
    # A neighbour that adds nothing of its own, such as "Now it is 8200", continues the sentence.
    return all(
        sentence not in saying_it and bool(words & content_terms(sentence))
        for sentence in evidence
        if not missing_from(sentence, f"`{values[0]}`")
    )


def value_after(old_text: str, old_value: str, text: str) -> str:
    """Return what a reworded statement has in the place of its value, if that is clear."""
    if not old_value or missing_from(old_text, f"`{old_value}`"):
        return ""
    before, after = ([t.strip("`") for t in _TOKEN.findall(each)] for each in (old_text, text))
    known = {token.casefold() for token in before}
    if any(map(str.isdigit, old_value)):
        fresh = {t for t in after if t.casefold() not in known and any(map(str.isdigit, t))}
        if len(fresh) == 1 and len(old_value.split()) == 1:
            return str(fresh.pop())
    if not missing_from(text, f"`{old_value}`"):
        return old_value
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if " ".join(before[start:end]).casefold() == old_value.casefold():
            return " ".join(after[new_start:new_end])[:500]
    return ""


def overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def _tokens(text: str) -> list[str]:
    return [token for token in _TOKEN.findall(text.casefold()) if token not in ("a", "an", "the")]


def _exchanges_words(one: str, other: str) -> bool:
    """As in "staging copies production" and "production copies staging"."""
    ours, theirs = _tokens(one), _tokens(other)
    if sorted(ours) != sorted(theirs):
        return False
    moved = [index for index, token in enumerate(ours) if token != theirs[index]]
    return (
        len(moved) == 2
        and not {"and", "or"}.intersection(ours[moved[0] : moved[1]])
        and moved[1] - moved[0] > 1
    )


def _differs_in_one_value(one: str, other: str) -> bool:
    ours, theirs = _tokens(one), _tokens(other)
    only_ours, only_theirs = _unshared(ours, theirs), _unshared(theirs, ours)
    if len(only_ours) != 1 or len(only_theirs) != 1:
        return False
    if (
        not content_terms(one) & content_terms(other)
        or SequenceMatcher(None, ours, theirs).ratio() < 0.5
    ):
        return False
    return _is_value(ours, only_ours[0]) and _is_value(theirs, only_theirs[0])


def _unshared(tokens: list[str], others: list[str]) -> list[int]:
    """Positions of the tokens that say something which the other statement does not."""
    known = content_terms(" ".join(others))
    return [
        index
        for index, token in enumerate(tokens)
        if token not in others and (is_identifier(token) or content_terms(token) - known)
    ]


def _is_value(tokens: list[str], index: int) -> bool:
    """False for a subject or a qualifier: staging's port does not contradict production's."""
    before = tokens[:index]
    if not any(terms_of(token) for token in before):
        return False
    return before[-1] not in _QUALIFIES or is_identifier(tokens[index])


class _Denial(NamedTuple):
    head: str  # The word that is negated.
    words: set[str]


class _Clause(NamedTuple):
    sentence: str
    words: set[str]
    negations: list[_Denial]
    rejections: list[_Denial]


def flipped_sentence(statement: str, evidence: Sequence[str]) -> str:
    """Return the sentence of the evidence whose negation the statement flips, or nothing."""
    if retold := _retold_and_flipped(statement, evidence):
        return retold
    if prefixed := _flipped_by_prefix(statement, evidence):
        return prefixed
    ours = [clause for sentence in sentences(statement) for clause in _clauses(sentence)]
    theirs = [clause for sentence in evidence for clause in _clauses(sentence)]
    for clause in ours:
        for denial in clause.negations:
            affirming = _affirmed_in(theirs, denial, needs_head=False)
            if affirming and not _draws_a_lesson(clause.sentence, affirming.sentence):
                return affirming.sentence
    # A claim often tells the same in other words, so a dropped negation needs the very word.
    for clause in theirs:
        if any(_affirmed_in(ours, denial, needs_head=True) for denial in clause.negations):
            return clause.sentence
    return ""


def _draws_a_lesson(ours: str, theirs: str) -> bool:
    """Return whether it forbids what the evidence only says was once being done."""
    return bool(_FORBIDS.search(ours) and _TELLS_OF_THE_PAST.search(theirs))


def _retold_and_flipped(statement: str, evidence: Sequence[str]) -> str:
    """Where two sentences have nearly the same words, the stance on every word is compared."""
    for ours in sentences(statement):
        terms = content_terms(ours)
        same = [s for s in evidence if overlap(terms, content_terms(s)) >= _SAME_SENTENCE]
        if same and all(flips_negation(stances_of(ours), stances_of(s)) for s in same):
            return same[0]
    return ""


def _flipped_by_prefix(statement: str, evidence: Sequence[str]) -> str:
    """As "unsafe" does to "safe", where neither text has the other's form or a plain negation."""
    for sentence in evidence:
        ours, theirs = (set(re.findall(r"[\w-]+", s.casefold())) for s in (statement, sentence))
        for one, other, text in ((ours, theirs, sentence), (theirs, ours, statement)):
            stems = {found[1] for word in one - other if (found := _PREFIXED.fullmatch(word))}
            for stem in stems & (other - one):
                if not re.search(rf"{_NEGATION.pattern}(?: \w+){{0,2}} {stem}", text):
                    return sentence
    return ""


def _affirmed_in(
    clauses: Sequence[_Clause], denial: _Denial, *, needs_head: bool
) -> _Clause | None:
    """Return a clause that holds the denied phrase, unless any of them denies it too."""
    for other in (each for clause in clauses for each in clause.negations + clause.rejections):
        if other.head == denial.head or len(other.words & denial.words) >= _SHARED_WORDS:
            return None
    for clause in clauses:
        is_plain = not (clause.negations or clause.rejections)
        has_head, is_added = denial.head in clause.words, is_plain and not needs_head
        # An identifier is telling enough by itself.
        is_named = has_head and is_added and denial.head.startswith(EXACT)
        is_alike = len(denial.words & clause.words) >= _SHARED_WORDS
        if is_named or (is_alike and (has_head or is_added)):
            return clause
    return None


def _clauses(sentence: str) -> Iterator[_Clause]:
    # A negation inside code belongs to the code, not to the sentence around it.
    text = CODE_SPAN.sub(lambda span: re.sub(r"\W+", "/", span[1] or span[2]), sentence)
    for clause in _CLAUSE_BREAK.split(text.replace("\u2019", "'")):
        negations = list(_denials(clause, _NEGATION, words_before=1))
        rejections = list(_denials(clause, _REJECTION, words_before=0))
        yield _Clause(sentence, set(_words(clause)), negations, rejections)


def _denials(clause: str, pattern: re.Pattern[str], *, words_before: int) -> Iterator[_Denial]:
    for found in pattern.finditer(clause):
        before = _words(clause[: found.start()])[::-1][:words_before]
        after = _words(clause[found.end() :])[:_WORDS_AFTER]
        if before or after:
            yield _Denial((after or before)[0], {*before, *after})


def _words(text: str) -> list[str]:
    """Return one term for each word or identifier that says something."""
    words = map(_term, _NEGATION.sub(" ", text).split())
    return [word for word in words if word and word not in _LIGHT]


def _term(word: str) -> str:
    terms = terms_of(word)
    parts = "".join(term for term in terms if not term.startswith(EXACT))
    return EXACT + parts if parts and terms[0].startswith(EXACT) else parts
