"""A page's slug is its title without case, spacing or punctuation. Links match by it."""

import re
import unicodedata

from memory.models.pages import SLUG_CHARACTERS

_APOSTROPHES = re.compile("['\u2019]")
# C, C++ and C# are three pages.
_SUFFIX = re.compile(r"(?<=\w)[+#]{1,2}(?![\w+#])")
_SPELT = str.maketrans({"+": " plus", "#": " sharp"})


def slug_of(title: str) -> str:
    """Not Django's slugify, which drops the vowel signs of scripts such as Devanagari."""
    text = _APOSTROPHES.sub("", unicodedata.normalize("NFKC", title).casefold())
    text = _SUFFIX.sub(lambda suffix: suffix[0].translate(_SPELT), text)
    words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()
    # An emoji leaves its variation selector behind, which is a mark without a letter.
    kept = (word for word in words if any(map(str.isalnum, word)))
    return "-".join(kept)[:SLUG_CHARACTERS].rstrip("-")
