"""Tell whether a later statement reverses an earlier one, restates it or leaves it alone.

Only a statement that says outright what it drops counts as a reversal. Anything less is at most a
likely contradiction, for a person or the session's model to settle. The wording is English.
"""

import re
from collections.abc import Sequence
from enum import Enum
from itertools import pairwise

from memory.language.comparison import TOKEN, contradicts, overlap
from memory.language.sentences import (
    Stance,
    content_terms,
    denies,
    flips_negation,
    is_question,
    is_supposition,
    sentences,
    words_of,
)
from memory.language.specifics import identifiers_in, measures_in, names_in
from memory.language.terms import terms_of


class Relation(Enum):
    NONE = "none"
    RESTATES = "restates"
    CONTRADICTS = "contradicts"
    REVERSES = "reverses"


# A short phrase. It ends with its clause, or where a preposition opens another.
# Each word is taken whole (`++`): trying every way to cut a long one would take minutes.
_PHRASE = r"""(?P<dropped>(?:(?!\b(?:to|with|for|in|on|from|at|by|as|and|but|because|since|so|when
    |any\ ?more)\b)(?:[^\s,;:.!?()]|[.:,](?=\w))++\ ?){1,5})"""
_DROPS = [
    re.compile(pattern.replace("X", _PHRASE), re.IGNORECASE | re.VERBOSE)
    for pattern in (
        r"\b(?:switch|mov|migrat|chang|port|upgrad|downgrad|rais|lower|bump|cut|increas|reduc|renam"
        r"|went|gone)\w*\b[^.;]{0,60}?\ from\ X(?=to\ |over\ to\ )",
        r"\b(?:mov|migrat|switch)\w*\ (?:away\ from|off\ of|off)\ X",
        r"\b(?:replaced|replaces|replacing|swapped(?:\ out)?|renamed)\ (?:by\ )?X",
        r"\bno\ (?:longer|more)\ (?:\w+\ (?:on|in|at|to|with|by|through)\ )?X",
        r"(?:n't|\bnot|\bdont)\ (?:\w+\ (?:on|in|at|to|with|by|through)\ )?X"
        r"(?=[^.;]{0,40}any\ ?more)",
        r"\b(?:instead\ of|rather\ than)\ X",
        r",\ not\ X(?=[.!]|$)",
        r"\b(?:dropped|ditched|abandoned|retired|stopped|stop\ using|got\ rid\ of|gave\ up\ on"
        r"|ripped\ out|shut\ down|done\ with)\ X",
        r"(?:^|(?<=[.;,]\ ))X(?:is|are|was|has\ been)\ (?:now\ )?(?:gone|out\b(?!\ of)|dead|banned"
        r"|deprecated|decommissioned|retired|dropped|replaced|cancell?ed"
        r"|no\ longer\ (?:used|needed|supported))",
    )
]
_RETRACTS = re.compile(
    r"(?i)^\W*(?:(?:actually|oh|ok|no|wait|sorry)\W+)*(?:(?:scrap|scratch|forget|ignore|disregard"
    r"|strike) (?:that|what i said)|i take that back|change of plans?|correction(?=\W)"
    r"|on second thoughts?)\W*"
)
_CHANGES = re.compile(
    r"(?i)\b(?:now|no longer|no more|any ?more|instead|these days|as of|going forward|from here on"
    r"|back to|again|switched|moved|migrated|changed|replaced|renamed|raised|lowered|bumped"
    r"|increased|reduced|upgraded|dropped|ditched|removed|cancell?ed|reverted|finished"
    r"|t(?:ook|aken) over|rewr(?:ote|itten)|adopted|lifted|slipped|changed my mind)\b"
)
_ADDS = re.compile(
    r"(?i)\b(?:also|too|as well|in addition|additionally|alongside|another|still|second(?:ary)?"
    r"|unchanged|as they were|(?:decided|deciding) against|not worth|until \d{4}|used to)\b"
)
# Words that set an order, a limit or a time, which a text's terms leave out.
_SMALL_WORDS = re.compile(
    r"\b(?:before|after|under|over|above|below|least|most|min\w*mum|max\w*|only|first|last|now"
    r"|pass\w*|fail\w*|add\w*|remov\w+|allow\w*|and|or)\b|[<>+-](?=\s*\d)"
)
_ABBREVIATIONS = frozenset({"db", "pr", "prs", "ci", "ui", "url"})
_SAME_MATTER = 0.55
_DURATIONS = frozenset({"ms", "s", "min", "h", "d", "week", "month", "year"})
# Here the name that opens a sentence is its value, as in "Stripe handles our payments".
_PROVIDER = re.compile(
    r"^([A-Z]\w+) (?:now )?(?:handles|powers|hosts|processes|manages|provides)\b"
)
# What follows such a choice only says what it is for.
_CHOICE = re.compile(r"(?i)^\W*(?:we|i|the team|this \w+) uses? (\S+(?: \S+)?) (?:to|for|as) ")
_QUALIFIER = re.compile(
    r"(?i)\b(?:for|in|on|of|from|when|during|under|over|after|before|if)\b(?=((?: [^\s,;.]+){1,4}))"
)
_CUE_TERMS = frozenset(
    terms_of(
        """switch move migrate replace swap drop ditch stop using away off more any no not longer
        back over went gone entirely completely today yesterday last week month now all"""
    )
)


def relate(
    earlier: str, later: str, similarity: float | None = None, *, said: Sequence[str] = ()
) -> Relation:
    """Return how the later statement relates to the earlier.

    `similarity` is their vectors' cosine, and `said` the user's words behind the later one.
    """
    takes_back = any(map(_RETRACTS.match, (later, *said)))
    statement = without_retraction(later)
    if _restates(earlier, statement, similarity):
        return Relation.RESTATES
    if _ADDS.search(statement) or is_question(statement) or is_supposition(statement):
        return Relation.NONE
    clashes = _clashes(earlier, statement, similarity, is_change=takes_back)
    if _is_one_statement(earlier) and ((takes_back and clashes) or _drops(earlier, statement)):
        return Relation.REVERSES
    return Relation.CONTRADICTS if clashes else Relation.NONE


def repeats(sentence: str, claim: str) -> bool:
    """Return whether a sentence says what the claim does, and little else."""
    ours, theirs = content_terms(claim), content_terms(sentence)
    shared = len(ours & theirs)
    return (
        shared >= max(0.75 * len(ours), 0.5 * len(theirs), 1)
        and _specifics(claim) <= theirs
        and not flips_negation(claim, sentence)
        and denies(claim) == denies(sentence)
        and not _dropped_and_affirmed(claim, sentence)
    )


def announces_change(text: str) -> bool:
    return bool(_RETRACTS.match(text) or _dropped_by(text))


def without_retraction(text: str) -> str:
    """Remove an opening such as "Scrap that,"."""
    return _RETRACTS.sub("", text)


def _is_one_statement(text: str) -> bool:
    """Return whether the text says one thing. Of a longer one, the rest may still be true."""
    return len(sentences(text)) == 1 and not re.search(r"(?i)\band\b|;", text)


def _drops(earlier: str, later: str) -> bool:
    """Return whether the later drops what the earlier says, everywhere that the earlier says it."""
    ours, theirs = _terms(earlier), _terms(later)
    scope, details = _qualifiers(later), _specifics(earlier)
    if _subject(later) - ours - _specifics(later):
        return False
    # The whole phrase counts here: "no longer run Kafka ourselves" does not drop Kafka.
    for dropped in filter(_affirmed_by(earlier).issuperset, _dropped_by(later)):
        is_narrower = scope - dropped - ours
        is_about_more = details - dropped - theirs or len(ours - theirs) > 3
        if (choice := _CHOICE.match(earlier)) and _terms(choice[1]) == dropped:
            is_about_more = False
        if not (is_narrower or is_about_more):
            return True
    return False


def _clashes(earlier: str, later: str, similarity: float | None, *, is_change: bool) -> bool:
    """Return whether they have one subject, and the later seems to say otherwise of it."""
    if contradicts(earlier, later):
        return True
    ours, theirs, subject = _terms(earlier), _terms(later), _subject(earlier)
    if _dropped_and_affirmed(earlier, later):
        return not _is_about_something_else(earlier, later)
    if _other_subject(earlier, later):
        return False
    is_change = is_change or bool(_CHANGES.search(later))
    # What it drops is something else, if it names that at all.
    if is_change and (similarity or 0) >= _SAME_MATTER and not _dropped_by(later):
        return True
    old, new = _specifics(earlier) - theirs, _specifics(later) - ours
    rests = (ours - old, theirs - new)
    shared = len(rests[0] & rests[1]) / (min(map(len, rests)) or 1)
    is_close = shared >= 0.5 if similarity is None else similarity >= 0.45 and shared > 0
    keeps_subject = subject <= theirs if subject and _subject(later) else shared >= 0.5
    if not (is_close and keeps_subject):
        return False
    if flips_negation(earlier, later):
        return not (old and new) and overlap(ours, theirs) >= 0.6
    if _dropped_by(later) or (_other_qualifier(earlier, later) and not (old and new)):
        return False
    if old and new:
        is_like_for_like = any(map(str.isdigit, old)) == any(map(str.isdigit, new))
        is_same_matter = is_change or _is_same_frame(*rests)
        return is_like_for_like and is_same_matter and not _other_unit(earlier, later)
    return is_change and shared >= 0.5


def _dropped_and_affirmed(earlier: str, later: str) -> list[set[str]]:
    """Return the phrases that the later drops and the earlier affirms."""
    # The later may name it more briefly, or with a verb of its own before it.
    specifics = _specifics(later)
    named = ((phrase & specifics) or phrase for phrase in _dropped_by(later))
    return list(filter(_affirmed_by(earlier).issuperset, named))


def _affirmed_by(text: str) -> set[str]:
    affirmed = {word.term for word in words_of(text) if word.stance is Stance.AFFIRMED}
    return affirmed.difference(*_dropped_by(text))


def _dropped_by(text: str) -> list[set[str]]:
    phrases = (found["dropped"] for pattern in _DROPS for found in pattern.finditer(text))
    return [terms for phrase in phrases if (terms := _terms(phrase))]


def _is_same_frame(one: set[str], other: set[str]) -> bool:
    """Return whether the words around two values differ by no more than a verb each."""
    return max(len(one - other), len(other - one)) <= 1 and bool(one & other)


def _restates(earlier: str, later: str, similarity: float | None) -> bool:
    """Return whether it gives the same details with the same stance, in little but other words."""
    ours, theirs = _terms(earlier), _terms(later)
    details = (_specifics(earlier) | _specifics(later)) - _ABBREVIATIONS
    differs = (
        not details <= content_terms(earlier) & content_terms(later)
        or denies(earlier) != denies(later)
        or bool(_CHANGES.search(earlier)) != bool(_CHANGES.search(later))
        or measures_in(earlier).keys() != measures_in(later).keys()
        or _SMALL_WORDS.findall(earlier.casefold()) != _SMALL_WORDS.findall(later.casefold())
        or _swaps_names(earlier, later)
        or contradicts(earlier, later)
        or flips_negation(earlier, later)
    )
    unshared = sorted((len(ours - theirs), len(theirs - ours)))
    if differs or unshared[1] > 2 or not ours & theirs or _ADDS.search(later):
        return False
    if unshared[1] == 0:
        return True
    # Without a name or a number in common, one other word may be the whole point.
    is_close = overlap(ours, theirs) >= 0.6 if similarity is None else similarity >= 0.75
    return bool(details) and is_close and not _is_about_something_else(earlier, later)


def _other_unit(earlier: str, later: str) -> bool:
    old, new = ({unit for _, unit in measures_in(text)} for text in (earlier, later))
    return len(_DURATIONS & old) != len(_DURATIONS & new) or old - _DURATIONS != new - _DURATIONS


def _is_about_something_else(earlier: str, later: str) -> bool:
    return _other_subject(earlier, later) or _other_qualifier(earlier, later)


def _other_subject(earlier: str, later: str) -> bool:
    """Return whether a noun has different words before it: "access token", "refresh token"."""
    ours, theirs = content_terms(earlier), content_terms(later)
    theirs |= _terms(" ".join(_PROVIDER.findall(earlier)))
    own = {noun for word, noun in _word_pairs(earlier) if word not in theirs}
    return any(noun in own for word, noun in _word_pairs(later) if word not in ours)


def _other_qualifier(earlier: str, later: str) -> bool:
    """Return whether each has a scope of its own, as "for staging" and "for production" do."""
    return all(
        _qualifiers(text) - content_terms(other) - _specifics(text)
        for text, other in ((earlier, later), (later, earlier))
    )


def _swaps_names(earlier: str, later: str) -> bool:
    """Return whether two names change places, as in "Jest to Vitest" and "Vitest to Jest"."""
    orders = []
    for text in (earlier, later):
        names = _specifics(text)
        orders.append([term for term in dict.fromkeys(terms_of(text)) if term in names])
    return orders[0] != orders[1]


def _word_pairs(text: str) -> list[tuple[str, str]]:
    """Return the content words that stand directly side by side."""
    terms = ["".join(sorted(_terms(word))) for word in TOKEN.findall(text)]
    return [pair for pair in pairwise(terms) if all(pair)]


def _qualifiers(text: str) -> set[str]:
    """Return the terms for where or when its first clause holds. A reason narrows nothing."""
    clause = re.split(r"(?i)[.;:]\s|\b(?:because|since|as it)\b", without_retraction(text))[0]
    phrases = (phrase.partition(" to ")[0] for phrase in _QUALIFIER.findall(clause))
    return {term for phrase in phrases for term in _terms(phrase)}


def _subject(text: str) -> set[str]:
    """Return the content words with which it opens."""
    subject: set[str] = set()
    if _PROVIDER.match(text):
        return subject
    opening = re.sub(r"(?i)^\W*(?:the|our|my|an?|all|every)\b", "", _RETRACTS.sub("", text))
    for word in TOKEN.findall(opening)[:3]:
        if not (terms := _terms(word)):
            break
        subject |= terms
    return subject


def _specifics(text: str) -> set[str]:
    specifics = [*identifiers_in(text), *names_in(text), *_PROVIDER.findall(text)]
    return content_terms(" ".join(specifics))


def _terms(text: str) -> set[str]:
    return content_terms(text) - _CUE_TERMS
