"""Turn text into search terms. Stored text and queries both pass through here, so they agree.

A change to the terms of stored text needs a migration that rebuilds the postings.
"""

import re
import threading
import unicodedata
from collections.abc import Iterable, Iterator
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
_HERE = re.compile(r"(?i)\b(?:in|for|on) this (?:repo|repository|project|code ?base)\b")
_SLASH_COMMAND = re.compile(r"\A\s*/[\w:-]+(?!\S)")

DEFINITION = re.compile(
    r"^([ \t]*)(?:(?:export|default|async|pub(?:\(\w+\))?|public|private|static|abstract) )*"
    r"((?:class|def|function|func|fn|impl|struct|trait|interface|enum|module) (\w+))",
    re.MULTILINE,
)
_DEFINED = "()"

# A README's badges name CI, coverage, versions and licences, and say nothing about them.
_ADDRESS = r"""https?://[^\s"')]{0,300}?(?:shields\.io|badge)[^\s"')]{0,500}"""
_MARKDOWN = rf"!\[[^\]\n]{{0,200}}\]\({_ADDRESS}\)"
_HTML = rf"""<img\s[^<>]{{0,300}}?src=["']{_ADDRESS}[^<>]{{0,300}}>"""
_BADGE = re.compile(
    rf"\[{_MARKDOWN}\]\([^\s)]{{0,500}}\)|{_MARKDOWN}"
    rf"|<a\s[^<>]{{0,500}}>\s*{_HTML}\s*</a>|{_HTML}"
    rf"|\.\. (?:\|[^|\n]{{1,80}}\| )?image:: {_ADDRESS}(?:\n +:\w+:.*)*"
)


def terms_of(text: str) -> list[str]:
    return [term[:_LONGEST_TERM] for term in _terms(_without_accents(text))]


def fold(text: str) -> str:
    """Return the text without differences of case, accents and spacing."""
    return " ".join(_without_accents(text).casefold().split())


def joined(words: str) -> str:
    """Return the one term that `getUserName`, `get_user_name` and "get user name" share."""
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
    """Yield an identifier and those within it: `a/b.py:12` also names `a/b.py` and `b.py`."""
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


# What people type to move a session along. These two need the functions above.
CHATTER = frozenset(
    terms_of(
        """again agreed ahead all alright awesome bye carry cheers continue cool correct done fine
        go good got great hello hey hi keep going lgtm looks morning much next nice no nope now ok
        okay perfect proceed retry right run sorry sounds stop sure thank thanks thx try wait works
        yeah yep yes"""
    )
)
# With these words it is an errand, which a search may still be about.
_STEERING = CHATTER.union(
    terms_of(
        """actually add address amend apply approach both branch bug build change check ci clean
        code comment commit create current debug diff don't else error everything fail failure
        feedback file finish first fix format get git give help hmm implement issue item last latest
        let like lint main make maybe merge message more need new not number one open option other
        out pass plan pls point pr pull push quick ready rebase remaining request rerun rest resume
        revert review same second see ship show start status step still stuff summarize summary task
        tell test thing think third three two undo up update use want"""
    )
)


def without_slash_command(prompt: str) -> str:
    """Drop the name of a slash command, and keep its arguments."""
    return _SLASH_COMMAND.sub("", prompt).strip()


def is_about_this_repository(text: str) -> bool:
    return bool(_HERE.search(text))


def topic_terms(text: str) -> set[str]:
    """Return the terms that say what a text is about. An errand such as "commit this" has none."""
    return {term for term in terms_of(text) if is_topical(term)}


def is_topical(term: str) -> bool:
    return term not in _STEERING and not term.removeprefix(EXACT).isdigit()


def definition_terms(code: str) -> list[str]:
    """Return a term for each name that the code defines, as against only uses."""
    return [joined(found[3]) + _DEFINED for found in DEFINITION.finditer(code)]


def definitions_wanted(terms: Iterable[str]) -> list[str]:
    """Return the terms that a definition of each of a query's identifiers would have."""
    return [term + _DEFINED for term in terms if term.startswith(EXACT)]


def without_badges(text: str) -> str:
    return _BADGE.sub("", text) if "badge" in text or "shields.io" in text else text
