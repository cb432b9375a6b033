"""The keys that tie a claim to files and to its subject: the edges of the graph channel."""

import re
from collections.abc import Iterable

from memory.language.specifics import paths_in
from memory.language.terms import fold
from memory.models import Claim, Passage

FILE = "file:"
SUBJECT = "subject:"
_TAIL = "tail:"
_MOST_FILES = 50
_MOST_FOLDERS = 12
# Many folders have a file of this name, so on its own it means the one at the root.
_EVERYWHERE = re.compile(
    r"(?i)(?:(?:readme|index|main|mod|__init__)\.\w+|makefile|dockerfile|package\.json)$"
)
_FOLDER = re.compile(r"(?<![\w./:@-])(?:[\w.-]{1,60}/){1,12}(?![\w.-]*\w)")
_WITHIN_FOLDER = re.compile(r"(?:/\*{0,2})+$")


def ties_of(claim: Claim) -> list[str]:
    """The files that it lists, names, cites or is anchored to, and its subject."""
    mentions = [claim.text]
    for kind, ref, quote in claim.citations.values_list("kind", "ref", "quote"):
        mentions.append(quote.partition("\n")[0] if kind == Passage.Kind.EDIT else ref)
    anchored = claim.anchors.values_list("path", flat=True)
    paths = [*claim.files, *anchored, *paths_in("\n".join(mentions))][:_MOST_FILES]
    paths += [*folders_in(claim.text), *filter(None, [claim.folder])]
    ties = {FILE + _WITHIN_FOLDER.sub("", path) for path in paths}
    ties |= {_TAIL + tail for path in paths for tail in _tails(path) if tail}
    return sorted(ties | {subject_key(claim.subject)} if claim.subject else ties)


def folders_in(text: str) -> list[str]:
    """Return the folders that a text names with a closing slash."""
    return _FOLDER.findall(text)[:_MOST_FOLDERS]


def file_keys(paths: Iterable[str]) -> list[str]:
    """Two paths name one file when either ends with the other: `v1/a.py` is not `v2/a.py`."""
    keys = set()
    for path in paths:
        keys |= {
            FILE + tail for tail in _tails(path) if tail == path or not _EVERYWHERE.match(tail)
        }
        keys |= set() if _EVERYWHERE.match(path) else {_TAIL + path}
    return sorted(keys)


def folder_keys(paths: Iterable[str]) -> list[str]:
    """Return the keys of the folders that hold these files, at any depth."""
    steps = (path.split("/")[:_MOST_FOLDERS] for path in paths)
    return sorted({FILE + "/".join(own[:end]) for own in steps for end in range(1, len(own))})


def subject_key(subject: str) -> str:
    return SUBJECT + fold(subject.replace("_", " ").replace("-", " "))


def _tails(path: str) -> list[str]:
    steps = path.split("/")[-_MOST_FOLDERS:]
    return ["/".join(steps[start:]) for start in range(len(steps))]
