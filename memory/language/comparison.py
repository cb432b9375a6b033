"""Tell whether two statements say the same, or are likely to contradict each other."""

import hashlib
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from memory.language.sentences import Stance, content_terms, denies, flips_negation, words_of
from memory.language.specifics import identifiers_in, is_identifier, missing_from
from memory.language.terms import terms_of

TOKEN = re.compile(r"`[^`\n]+`|\w+(?:[./:@'-]\w+)*")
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


def fingerprint(text: str) -> str:
    """Return a hash that is equal for the same words and specifics, in any phrasing."""
    words = sorted({(word.term, word.stance is Stance.NEGATED) for word in words_of(text)})
    # Case matters in a flag: -v is not -V.
    specifics = [name if name.startswith("-") else name.casefold() for name in identifiers_in(text)]
    symbols = re.findall("[<>=+%#]", text)
    essence = [words or text.casefold().split(), specifics, denies(text), symbols]
    return hashlib.sha256(repr(essence).encode()).hexdigest()


def restates(one: str, other: str) -> bool:
    return fingerprint(one) == fingerprint(other) and not _exchanges_words(one, other)


def resembles(one: str, other: str) -> bool:
    """Return whether they differ only by a few added words, and by no specific or negation."""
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
    if overlap(content_terms(one), content_terms(other)) >= _CLOSE and flips_negation(one, other):
        return True
    return _exchanges_words(one, other) or _differs_in_one_value(one, other)


def nearly_repeats(statement: str, evidence: str) -> bool:
    """Return whether most of the statement's words are the evidence's."""
    ours = content_terms(statement)
    return len(ours & content_terms(evidence)) >= _REPEATED * len(ours) > 0


def reverses(statement: str, evidence: str) -> bool:
    """Return whether an order or limit is turned round, as "at least 3" is in "at most 3"."""
    ours, theirs = (set(pairwise(_tokens(text))) for text in (statement, evidence))
    return any(
        (other, following) in theirs
        for word, following in ours - theirs
        for pair in _CONVERSES
        if word in pair
        for other in set(pair) - {word}
    )


def borrows_a_value(statement: str, evidence: Sequence[str]) -> bool:
    """Return whether the statement takes its value from a sentence about something else."""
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
    before, after = ([t.strip("`") for t in TOKEN.findall(each)] for each in (old_text, text))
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
    """Return the share of the two sets' terms that both hold (their Jaccard index)."""
    return len(one & other) / (len(one | other) or 1)


def _tokens(text: str) -> list[str]:
    return [token for token in TOKEN.findall(text.casefold()) if token not in ("a", "an", "the")]


def _exchanges_words(one: str, other: str) -> bool:
    """Return whether two words change places: "staging copies prod", "prod copies staging"."""
    ours, theirs = _tokens(one), _tokens(other)
    if sorted(ours) != sorted(theirs):
        return False
    moved = [index for index, token in enumerate(ours) if token != theirs[index]]
    span = ours[moved[0] : moved[1]] if len(moved) == 2 else []
    return len(span) > 1 and {"and", "or"}.isdisjoint(span)


def _differs_in_one_value(one: str, other: str) -> bool:
    ours, theirs = _tokens(one), _tokens(other)
    only_ours, only_theirs = _unshared(ours, theirs), _unshared(theirs, ours)
    if len(only_ours) != 1 or len(only_theirs) != 1:
        return False
    shares_terms = content_terms(one) & content_terms(other)
    if not shares_terms or SequenceMatcher(None, ours, theirs).ratio() < 0.5:
        return False
    return _is_value(ours, only_ours[0]) and _is_value(theirs, only_theirs[0])


def _unshared(tokens: list[str], others: list[str]) -> list[int]:
    """Return the positions of the tokens that say something which the other statement does not."""
    known = content_terms(" ".join(others))
    return [
        index
        for index, token in enumerate(tokens)
        if token not in others and (is_identifier(token) or content_terms(token) - known)
    ]


def _is_value(tokens: list[str], index: int) -> bool:
    """Return False for a subject or a qualifier: staging's port does not contradict prod's."""
    before = tokens[:index]
    if not any(terms_of(token) for token in before):
        return False
    return before[-1] not in _QUALIFIES or is_identifier(tokens[index])
