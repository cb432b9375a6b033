"""What can be read off a claim's text."""

import hashlib
import re

_PATH = re.compile(
    r"(?<![\w./@:-])(?:\./)?((?:[\w.-]+/)*(?:[\w.-]*\w\.[A-Za-z]\w{0,7}|Makefile|Dockerfile))(?![\w/])"
)


def fingerprint(text: str) -> str:
    """Equal for texts that differ only in case, spacing or the final full stop."""
    return hashlib.sha256(" ".join(text.casefold().split()).rstrip(".!").encode()).hexdigest()


def paths_in(text: str) -> list[str]:
    return sorted(set(_PATH.findall(text)))
