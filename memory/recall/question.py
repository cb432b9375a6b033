"""A query, read once into what each channel needs."""

import re
from dataclasses import dataclass
from datetime import date

from memory.language.dates import Period, period_in
from memory.language.errors import error_line
from memory.language.specifics import paths_in
from memory.language.terms import fold, joined, terms_of
from memory.language.topics import CHATTER
from memory.recall.ties import folders_in
from recollect_client._text import clip

_MOST_CHARACTERS = 300_000
# Up to here a query is one thought. A longer one is likely a request around something pasted.
_SHORT = 400
_EMBEDDED_CHARACTERS = 1000
_LITERAL_CHARACTERS = 200
_MOST_TOKENS = 4000
_MOST_PATHS = 30
_OUTER_LINES = 8
_NAME_IN_WORDS = re.compile(r"[^\W\d]+(?: [^\W\d]+){1,3}")
_LONG_TOKEN = re.compile(r"\S{200}")
_COUNTER = re.compile(r"(?:\d+[-:.,/TZ+]*){4,}|\W*\d{1,2}\W*")


@dataclass(frozen=True)
class Question:
    terms: frozenset[str]
    leading_terms: frozenset[str]  # Of what the user wrote, as against what they pasted.
    spelled_name: str  # The identifier that its words may spell.
    literal: str
    pieces: list[str]  # Embedded one by one: a model reads only the start of a long text.
    words: list[str]
    paths: list[str]
    period: Period | None

    @property
    def has_topic(self) -> bool:
        return not self.terms <= CHATTER


def read_question(query: str, today: date) -> Question:
    text = clip(query.strip(), _MOST_CHARACTERS)
    if len(text) <= _SHORT:
        own, pieces, distinct = text, [text] if text else [], text
    else:
        # Patterns take quadratic time on a token of great length, such as a hex dump.
        text = _LONG_TOKEN.sub(r"\g<0> ", text)
        lines = text.split("\n")
        first = (_prose_among(lines[:_OUTER_LINES]) or lines[0])[:_SHORT]
        last = (_prose_among(lines[-_OUTER_LINES:]) or lines[-1])[-_SHORT:]
        own = "\n".join(line for line in (first, last) if not _COUNTER.match(line))
        error = error_line(text)
        candidates = (text[:_EMBEDDED_CHARACTERS], first, last, error)
        pieces = [piece for piece in dict.fromkeys(candidates) if len(piece.split()) > 2]
        distinct = f"{own}\n{error}\n{_distinct_tokens(text)}"
    return Question(
        terms=frozenset(terms_of(distinct)),
        leading_terms=frozenset(terms_of(own)),
        spelled_name=joined(text) if _NAME_IN_WORDS.fullmatch(text) else "",
        literal=fold(text) if len(text) <= _LITERAL_CHARACTERS else "",
        pieces=pieces,
        words=re.findall(r"\w+", fold(own)),
        paths=[*paths_in(own), *folders_in(own), *paths_in(distinct)][:_MOST_PATHS],
        period=period_in(own, today),
    )


def _prose_among(lines: list[str]) -> str:
    """The lines that a person wrote, as against a greeting, a fence or a line of a log."""

    def is_prose(line: str) -> bool:
        words = line.split()
        plain = sum(word.strip(".,:;?!").replace("'", "").isalpha() for word in words)
        return len(words) > 2 and plain >= 0.7 * len(words) and not _COUNTER.match(line)

    return " ".join(filter(is_prose, lines))


def _distinct_tokens(text: str) -> str:
    """A log repeats itself but for its numbers, so a few tokens of each shape stand for it."""
    by_shape: dict[str, list[str]] = {}
    for token in dict.fromkeys(text.split()):
        by_shape.setdefault(re.sub(r"[0-9a-f]*\d[0-9a-f]*", "0", token), []).append(token)
    rarest_first = sorted(by_shape.values(), key=len)
    tokens = [token for alike in rarest_first for token in alike[:20]]
    return " ".join(tokens[:_MOST_TOKENS])
