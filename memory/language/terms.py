"""Text to search terms. Stored text and queries both pass through here, so they always agree.

A change to this file needs a migration that rebuilds the postings.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

import Stemmer

# Marks a whole identifier, as against the stemmed words that it is made of.
EXACT = "="

_LONGEST_TERM = 120
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\u0e00-\u0e7f"
_WORD = rf"[^\W{_CJK}]+"
_TOKEN = re.compile(
    rf"([{_CJK}]+)|((?:(?<!\S)--?)?{_WORD}(?:(?:[./:@'-]|::|://){_WORD})*(?:\+\+|#)?)"
)
_PART = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IDENTIFIER = re.compile(r"^-|[_./:@+#]|[a-z][A-Z]|[^\W\d]-?\d|\d[^\W\d]{3}|^E[A-Z]{4,}$")
_ACCENT = re.compile("[\u0300-\u036f]")
_STOP_WORDS = frozenset(
    """a about also am an and any are as at be been being but by can could did do does for from
    had has have he her here him his how i if in into is it its just me my of on or our please
    she should so some than that the their them then there these they this those to us was we
    were what when where which who whom why will with would you your i'm i've i'll i'd it's
    we're we've you're that's what's let's e.g i.e""".split()  # noqa: SIM905
)

_per_thread = threading.local()


def terms_of(text: str) -> list[str]:
    return [term[:_LONGEST_TERM] for term in _terms(_without_accents(text))]


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text.replace("\u2019", "'"))
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def _terms(text: str) -> Iterator[str]:
    stem = _stemmer().stemWord
    for unspaced, token in _TOKEN.findall(text):
        if unspaced:
            # These scripts do not mark words, so single characters and pairs stand in for them.
            yield from unspaced
            yield from map("".join, pairwise(unspaced))
        elif (folded := token.casefold()) not in _STOP_WORDS:
            if not token.isalpha() or not token.islower():
                yield from _whole_forms(token, folded)
            yield from (stem(word) for word in _words(token) if word not in _STOP_WORDS)


def _whole_forms(token: str, folded: str) -> Iterator[str]:
    if _IDENTIFIER.search(token):
        yield EXACT + folded
        if "/" in folded:
            yield EXACT + folded.rpartition("/")[2]


def _words(token: str) -> Iterator[str]:
    for part in _PART.findall(token):
        pieces = _CAMEL_BOUNDARY.split(part)
        yield part.casefold()
        if len(pieces) > 1:
            yield from (piece.casefold() for piece in pieces)


def _stemmer() -> "Stemmer.Stemmer":
    # A stemmer keeps state, so threads cannot share one.
    if not hasattr(_per_thread, "stemmer"):
        _per_thread.stemmer = Stemmer.Stemmer("english")
    return _per_thread.stemmer
