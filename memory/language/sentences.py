"""Split text into sentences and words, and tell what each asserts, asks or negates."""

import re
from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from memory.language.terms import EXACT, terms_of

CODE_SPAN = re.compile(r"`` (.+?) ``|`([^`\n]+)`")

_LONGEST_CACHED = 1000
_SENTENCE = re.compile(
    r"(?:`[^`\n]*`|(?<=[ .])\.(?= )|\b(?:(?:[a-z]\.){2,}|(?:vs|approx|incl|cf|dr|mr|ms)\.)"
    r"|[^\n.!?。\uff01\uff1f]|[.!?]+(?![.!?\s]|$))+[.!?。\uff01\uff1f]*",
    re.IGNORECASE,
)
_LEAD_IN = r"\W*(?:(?:and|also|but|so|ok|okay|hey|hm+|btw|wait|then|actually|quick q\w*)\W+)*"
_QUESTION = re.compile(
    rf"""[?\uff1f][^\w?\uff1f]*+$
      | (?:,\ (?:thoughts|yes|no|correct)|(?<!is)(?<!not)(?<!the)\ right|\ or\ not)\W*$
      | ^{_LEAD_IN}(?:
        (?:should|shall|would|could|can|do|does|did|is|are|was|were|will|have|has)(?:n'?t)?
        \ (?:we|i|you|u|it|they|there|anyone)\b
      | (?:should|would|could|does|did|is|are|was|were)(?:n'?t)?\ (?:the|this|that|our)\b
      | should\ \w
      | (?:why|what|whats|how|which|who|where)\b(?!\ (?:we|i)\ (?:decided|agreed|want|do)\b)
      | when\ (?:do|does|did|is|are|should|will)\b | any\ (?:idea|reason|chance|thoughts)
      | (?:check|see|verify|confirm|find\ out|tell\ me|explain|remind\ me)\ (?:if|whether|why
          |wh\w+|how)\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_SUPPOSITION = re.compile(
    r"""\b(?:maybe|perhaps|might|probably|possibl[ey]|likely|presumably|hypothetically|suppose
      | had\ we|if\ only|supposing|imagine|pretend|(?<!re\ )assuming|what\ if|if\ we\ (?:ever|were
          |went|did|had|\w+ed)\b
      | (?:we|i)\ could|could\ be|may\ be|wonder(?:ing)?|not\ sure|unsure|idk|dunno(?!\ where)|tbd
      | (?:thinking|thought)\ (?:about|of)|i\ (?:think|guess|suspect|believe)|my\ guess|considering
      | leaning|tempted|toying|debating|torn|undecided|(?:haven'?t|not
          |nothing'?s?)\ (?:\w+\ )?decided
      | would\ be\ (?:nice|cool|good|great)|some\ ?day|one\ day|let'?s\ say|seems?\ (?:like|to)
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)

_SET_APART = re.compile(
    r"""```.*?(?:```|\Z) | ~~~.*?(?:~~~|\Z) | \"\"\".*?(?:\"\"\"|\Z)
      | <([A-Za-z][\w-]*)[^<>\n]{0,200}>.{0,16000}?</\1> | ^---+[^\n]*\n.*?(?:^---+[^\n]*$|\Z)
      | ^[ \t]*>[^\n]* | ["“][^"“”\n]{40,}["”]""",
    re.DOTALL | re.MULTILINE | re.VERBOSE,
)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_ANNOUNCES_PASTE = re.compile(
    r"""\b(?:here(?:'?s|\ is|\ are)|below|following|past(?:e|ed|ing)|copied|forward(?:ed|ing)|fwd
      | says?|said|wrote|writes|sent|posted|reads|got\ this|found\ this|this\ is\ (?:from|what)
      | from\ (?:the|our|their|slack)|summari[sz]e|translate|proofread|rewrite|reword
          |review\ this
      | log|logs|output|error|readme|ticket|e-?mail|message|comment|snippet|draft|text|thread
          |exercise|textbook|homework|quiz|example)
    \b[^\n:]{0,80}:(?=\s)""",
    re.IGNORECASE | re.VERBOSE,
)
_LOOKS_PASTED = re.compile(
    r"^(?:#{1,6} \S|\[?\d{4}-\d\d-\d\d[ T]|\[?\d?\d:\d\d|Traceback \(|(?:From|Subject): "
    r"|\[?(?:INFO|WARN|WARNING|ERROR|DEBUG)\b|\[[a-z]+\] |\$ |npm (?:ERR|WARN|error|warn)"
    r"|[\w.]*(?:Error|Exception):|(?:error|warning|fatal|hint|remote)(?:\[\w+\])?: "
    # The prompt of a script is sent as if the user had typed it.
    r"|You are an? [\w -]{3,60}[.,] )",
    re.MULTILINE,
)
_ASKS_TO_REMEMBER = re.compile(r"\b(?:remember|in mind|future reference)\b", re.IGNORECASE)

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


class Stance(Enum):
    AFFIRMED = "+"
    NEGATED = "-"
    # The subject of a negated verb: "Redis" in "Redis is not used".
    SUBJECT_OF_NEGATION = "?"


class Word(NamedTuple):
    term: str
    stance: Stance


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    for match in _SENTENCE.finditer(text):
        if body := match[0].strip():
            start = match.start() + match[0].index(body[0])
            yield start, start + len(body)


def sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in sentence_spans(text)]


def sentences_around(text: str, quote: str) -> list[str]:
    """Return the whole sentences that a quote touches. A fragment may have lost its "not"."""
    first = text.find(quote)
    if first < 0:
        return sentences(quote)
    last = first + len(quote)
    return [text[start:end] for start, end in sentence_spans(text) if start < last and end > first]


def is_question(sentence: str) -> bool:
    return bool(_QUESTION.search(sentence.replace("\u2019", "'")))


def is_supposition(sentence: str) -> bool:
    return bool(_SUPPOSITION.search(sentence.replace("\u2019", "'")))


def without_pasted_text(prompt: str) -> str:
    """Blank out all of a prompt but the user's own words. Positions stay as they were."""
    masked = _hide_unclosed_tags(prompt)
    own = _SET_APART.sub(lambda pasted: "\n" * len(pasted[0]), masked).replace("\0", "<")
    starts = [match.start() for match in _LOOKS_PASTED.finditer(own)]
    for intro in _ANNOUNCES_PASTE.finditer(own):
        line = own[own.rfind("\n", 0, intro.start()) + 1 : intro.end()]
        follows = len(prompt) - len(prompt[intro.end() :].lstrip())
        # A paste that was fenced or quoted has ended; an unmarked one runs to the end.
        was_set_apart = own[follows : follows + 1] == "\n"
        if not was_set_apart and not _ASKS_TO_REMEMBER.search(line):
            starts.append(intro.end())
    return own[: min(starts, default=len(own))].ljust(len(prompt), "\n")


def words_of(text: str) -> tuple[Word, ...]:
    """Return the terms that a text is about, in order, with its stance on each."""
    # Comparing two claims reads each many times. Long texts are not kept, to bound the memory.
    return _read_cached(text) if len(text) <= _LONGEST_CACHED else _read(text)


def _read(text: str) -> tuple[Word, ...]:
    # A negation inside code belongs to the code, not to the sentence around it.
    text = CODE_SPAN.sub(lambda span: " " + re.sub(r"\W+", "/", span[1] or span[2]) + " ", text)
    clauses = _CLAUSE_BREAK.split(text.replace("\u2019", "'"))
    words = (word for clause in clauses for word in _words_of_clause(clause))
    return tuple(word for word in words if word.term not in _FRAMING)


_read_cached = lru_cache(maxsize=256)(_read)


def content_terms(text: str) -> set[str]:
    return {word.term for word in words_of(text)}


def denies(text: str) -> bool:
    return any(word.stance is not Stance.AFFIRMED for word in words_of(text))


def flips_negation(one: str, other: str) -> bool:
    """Return whether one text affirms what the other negates."""
    claim, evidence = _stances_of(one), _stances_of(other)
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


def _stances_of(text: str) -> dict[str, set[Stance]]:
    stances = defaultdict(set)
    for word in words_of(text):
        stances[word.term].add(word.stance)
    return stances


def _hide_unclosed_tags(prompt: str) -> str:
    """Hide the `<` of each tag that is never closed, as in `List<String>`."""
    closed_at = {tag[2]: tag.start() for tag in _TAG.finditer(prompt) if tag[1]}
    return _TAG.sub(
        lambda tag: tag[0] if closed_at.get(tag[2], -1) >= tag.start() else f"\0{tag[0][1:]}",
        prompt,
    )


def _words_of_clause(clause: str) -> list[Word]:
    clause = re.sub(r"(?i)\b(?:instead of|rather than)\b", "instead-of", clause)
    clause = re.sub(
        r"(?i)\b(?:not (?:only|just)|no matter|(?:do not|don'?t|never) forget)\b", " ", clause
    )
    is_negated = bool(_PROHIBITS.search(clause.casefold()))
    words: list[Word] = []
    previous, subject_end = "", 0
    for token in _PROHIBITS.sub(" ", clause).split():
        folded = token.casefold().strip("\"'*_,.!?")
        negates_verb = folded in _OPPOSITES or bool(
            _NEGATES_VERB.fullmatch(folded)
            or (folded == "not" and _AUXILIARIES.fullmatch(previous))
        )
        if negates_verb and not is_negated:
            subject_end = len(words)
        if negates_verb or folded in _CONTRASTS:
            is_negated = not is_negated
            token = _OPPOSITES.get(folded, "")
        stance = Stance.NEGATED if is_negated else Stance.AFFIRMED
        words += [Word(term, stance) for term in terms_of(token) if not term.startswith(EXACT)]
        previous = folded
    subject = [Word(word.term, Stance.SUBJECT_OF_NEGATION) for word in words[:subject_end]]
    return subject + words[subject_end:]
