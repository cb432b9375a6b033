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
UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\u0e00-\u0e7f"
_WORD = rf"[^\W{UNSPACED}]+"
_TOKEN = re.compile(
    rf"([{UNSPACED}]+)|((?:(?<!\S)--?)?{_WORD}(?:(?:[./:@'-]|::|://){_WORD})*(?:\+\+|#)?)"
)
_PART = re.compile(r"[^\W_]+(?:'[^\W_]+)?")
_CAMEL_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_IDENTIFIER = re.compile(r"^-|[_./:@+#]|[a-z][A-Z]|[^\W\d]-?\d|\d[^\W\d]{3}|^E(?!RROR)[A-Z]{4,}$")
_ACCENT = re.compile("[\u0300-\u036f]")
# Letters that Unicode does not take apart into a base and an accent.
_PLAIN = str.maketrans("øØłŁđĐ\u0131\u2019", "oOlLdDi'") | str.maketrans(
    {"æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
)
_SEGMENT_BOUNDARY = re.compile(r"[./:@]+")
_FOLDERS_KEPT = 4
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


def fold(text: str) -> str:
    """The text without differences of case, accents and spacing."""
    return " ".join(_without_accents(text).casefold().split())


def joined(words: str) -> str:
    """The one term that `getUserName`, `get_user_name` and "get user name" have in common."""
    return (EXACT + re.sub(r"[ _-]", "", fold(words)))[:_LONGEST_TERM]


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFKD", text)
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed).translate(_PLAIN))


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
    """An identifier, and the identifiers within it: `a/b.py:12` also names `a/b.py` and `b.py`."""
    if not _IDENTIFIER.search(token):
        return
    forms = {EXACT + folded}
    for place in folded.split(":"):
        steps = place.strip("/").split("/")[-_FOLDERS_KEPT - 1 :]
        tails = ("/".join(steps[start:]) for start in range(len(steps)))
        forms.update(EXACT + tail for tail in tails if "." in tail or "/" in tail)
    names = _SEGMENT_BOUNDARY.split(token)
    forms.update(joined(name) for name in names if name[0] != "-" and _IDENTIFIER.search(name))
    yield from sorted(forms)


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
