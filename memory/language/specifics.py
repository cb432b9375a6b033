"""Find what a statement must not invent: identifiers, numbers, paths and names."""

import re

from memory.language.sentences import CODE_SPAN, content_terms
from memory.language.terms import UNSPACED, fold

_TOKEN = re.compile(r"(?:(?<!\S)--?|[~.]?/|(?<![\w.])\.)?\w+(?:(?:[./:@=-]|::|://|,(?=\d{3}))\w+)*")
_IDENTIFIER = re.compile(r"^--?[A-Za-z]|[_./:@=\d]|[a-z][A-Z]")
_QUANTITY = re.compile(r"v?(\d+(?:[.:]\d+)*)(?:-?[A-Za-z]{1,10})?")
_PATH = re.compile(
    r"(?<![\w./@:-])(?:[.~]?/)?((?:[\w.-]+/)*(?:[\w.-]*\w\.[A-Za-z]\w{0,7}|Makefile|Dockerfile))"
    r"(?![\w/])"
)
# These scripts put no space around a name or a number.
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")
# German gives every noun a capital, so there one marks no name.
_GERMAN = re.compile(
    r"(?i)\b(?:der|die|das|den|dem|und|nicht|ist|sind|wird|werden|weil|eine?n?|mit|für|wir|auf|nur)\b"
)
_ALTERNATIVES = re.compile(r"[A-Za-z][a-z0-9-]*(?:/[A-Za-z][a-z0-9-]*)+")
_MEMBER = re.compile(r"\w+(?:\.[A-Z]\w*)+")
_STEM_LETTERS = 5
_LONGEST_PATH = 300
_ORDINARY = frozenset({"e.g", "i.e", "and/or", "i", "ok"})
_NUMBER_WORDS = {
    word: str(number)
    for number, word in enumerate(
        "two three four five six seven eight nine ten eleven twelve".split(),  # noqa: SIM905
        start=2,
    )
}
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBER_WORDS)})\b")
_UNITS = {
    "ms": "ms|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
    "week": "weeks?",
    "month": "months?",
    "year": "years?",
    "byte": "bytes?",
    "kb": "ki?b|kilobytes?",
    "mb": "mi?b|megabytes?",
    "gb": "gi?b|gigabytes?",
    "tb": "ti?b|terabytes?",
}
_MEASURE = re.compile(
    rf"(?<![\w.])(\d+(?:\.\d+)?)[ -]?(?:{'|'.join(f'(?P<{u}>{s})' for u, s in _UNITS.items())})\b"
)


def paths_in(text: str) -> list[str]:
    paths = {path for path in _PATH.findall(text) if len(path) <= _LONGEST_PATH}
    return sorted(paths - _ORDINARY)


def identifiers_in(text: str) -> list[str]:
    """Return the code spans, and the tokens outside them that are no ordinary words."""
    code = [span[1] or span[2] for span in CODE_SPAN.finditer(text)]
    tokens = _TOKEN.findall(CODE_SPAN.sub(" ", text))
    return code + [token for token in tokens if is_identifier(token)]


def is_identifier(token: str) -> bool:
    folded = token.casefold()
    return folded in _NUMBER_WORDS or (folded not in _ORDINARY and bool(_IDENTIFIER.search(token)))


def names_in(text: str, *, leading: bool = False) -> list[str]:
    """Return the capitalised words. One that opens a sentence counts only with `leading`."""
    prose = CODE_SPAN.sub("code", text)
    return [
        token[0].partition("-")[0]
        for token in _TOKEN.finditer(prose)
        if token[0][0].isupper()
        and token[0].casefold() not in _ORDINARY
        and not is_identifier(token[0])
        and (leading or not _leads(prose, token.start()))
    ]


def missing_from(evidence: str, statement: str) -> list[str]:
    """Return the statement's specifics that the evidence lacks."""
    haystack, statement = _normalise(evidence), _spaced(statement)
    names = names_in(statement)
    if len({word.casefold() for word in _GERMAN.findall(statement)}) > 1:
        names = [name for name in names if not name.istitle()]
    return [
        *(part for token in identifiers_in(statement) for part in _missing_parts(token, haystack)),
        *(name for name in names if not _is_named(name, haystack)),
    ]


def is_number_word(token: str) -> bool:
    return token.casefold() in _NUMBER_WORDS


def parts_of(token: str) -> list[str]:
    """Split what may have been put together: "read/write", or `Class.Member`."""
    if _ALTERNATIVES.fullmatch(token) or _MEMBER.fullmatch(token):
        return list(filter(None, re.split("[/.-]", token)))
    return [token]


def swapped_opening_name(evidence: str, statement: str) -> list[str]:
    """Return a first word that swaps a name: "Redis is…" where the evidence has "Kafka is…"."""
    ours = content_terms(statement)
    unsaid = ours - content_terms(evidence)
    if len(unsaid) != 1 or not content_terms(" ".join(names_in(evidence, leading=True))) - ours:
        return []
    return [name for name in names_in(statement, leading=True) if content_terms(name) == unsaid]


def measures_in(text: str) -> dict[tuple[str, str | None], str]:
    """Map each (number, unit) in the text to the way that it is written."""
    return {(found[1], found.lastgroup): found[0] for found in _MEASURE.finditer(_normalise(text))}


def in_other_units(evidence: str, statement: str) -> list[str]:
    """Return the statement's measures that the evidence gives in another unit."""
    theirs = measures_in(evidence)
    numbers = {number for number, _ in theirs}
    ours = measures_in(statement).items()
    return [written for key, written in ours if key[0] in numbers and key not in theirs]


def _leads(text: str, position: int) -> bool:
    before = text[max(0, position - 8) : position].rstrip(" \t\"'(*-•")
    return not before or before[-1] in ".!?:\n"


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED_RUN.sub(r" \g<0> ", text)


def _normalise(text: str) -> str:
    text = re.sub(r"(?<=\d),(?=\d{3})", "", fold(_spaced(text)))
    return _NUMBER_WORD.sub(lambda word: _NUMBER_WORDS[word[0]], text)


def _missing_parts(token: str, haystack: str) -> list[str]:
    if _occurs(token, haystack):
        return []
    # A command may be put together from words that were seen apart.
    if (words := _TOKEN.findall(token)) == [token]:
        return [] if all(_occurs(part, haystack) for part in parts_of(token)) else [token]
    return [part for word in words for part in _missing_parts(word, haystack)]


def _occurs(token: str, haystack: str) -> bool:
    wanted = _normalise(token)
    if quantity := _QUANTITY.fullmatch(wanted):
        # "30s" is supported by "30 seconds", but 820 is not by 8200, nor 3.1 by 3.11.
        # Digits within a hash or an id support nothing.
        number = rf"(?<![^\Wv_])(?<!\d\.){re.escape(quantity[1])}(?!\.?\d|[a-f]+\d)"
        return bool(re.search(number, haystack))
    whole, cut, _ = wanted.partition(" …")
    start = r"(?<!\w)" if whole[:1].isalnum() else ""
    end = r"(?!\w)" if whole[-1:].isalnum() and not cut else ""
    pattern = start + re.escape(whole.removesuffix("()")) + end
    return bool(re.search(pattern, haystack)) or _is_named(token, haystack)


def _is_named(name: str, haystack: str) -> bool:
    """Return whether a name occurs in any form: "PRs" for "PR", "PostgreSQL" for "postgres"."""
    if not name.isalpha() or (is_identifier(name) and not name[0].isupper()):
        return False
    folded = fold(name)
    stem = re.escape(folded[: max(_STEM_LETTERS, len(folded) - 3)])
    inflected = rf"{stem}[^\W\d_]{{0,4}}" if len(folded) >= _STEM_LETTERS else stem
    plain = re.escape(folded.removesuffix("s"))
    return bool(re.search(rf"(?<![^\W\d_])(?:{inflected}|{plain}s?)(?![^\W\d_])", haystack))
