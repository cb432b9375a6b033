"""Applying a capture policy to one passage."""

import re
from fnmatch import fnmatchcase

from memory.models import CapturePolicy, Passage
from recollect_client._read_guard import matches_any
from recollect_client._text import clip

_WORD = re.compile(r"""[^\s"'`=<>|;&(){},]+""")


def is_excluded(policy: CapturePolicy, passage: Passage) -> bool:
    if passage.kind in policy.excluded_kinds:
        return True
    if passage.kind == Passage.Kind.TOOL and any(
        fnmatchcase(passage.target.casefold(), tool.casefold()) for tool in policy.excluded_tools
    ):
        return True
    paths = _paths_named(passage) if policy.excluded_paths else []
    return any(is_excluded_path(policy, path) for path in paths)


def is_excluded_path(policy: CapturePolicy, path: str) -> bool:
    return matches_any(path, policy.excluded_paths)


def cut_to_size(policy: CapturePolicy, passage: Passage) -> bool:
    """Shorten what follows the passage's command or path, and say whether that changed it."""
    head = (
        passage.text[: passage.text.find(passage.target) + len(passage.target)]
        if passage.target
        else ""
    )
    text = head + clip(passage.text[len(head) :], policy.max_characters)
    was_longer, passage.text = text != passage.text, text
    return was_longer


def _paths_named(passage: Passage) -> list[str]:
    if passage.kind in (Passage.Kind.EDIT, Passage.Kind.READ):
        return [passage.target]
    # A command or tool that names an excluded file may well print it.
    arguments = (
        passage.text.partition("\n")[0] if passage.kind == Passage.Kind.TOOL else passage.target
    )
    return _WORD.findall(arguments)
