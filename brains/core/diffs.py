"""Differences between texts, line by line."""

from difflib import SequenceMatcher
from typing import Any

from rapidfuzz.distance import Levenshtein


class LineMatcher(SequenceMatcher[str]):
    """A SequenceMatcher that uses RapidFuzz, since difflib's search is cubic when lines repeat."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._edits = Levenshtein.opcodes(old, new).as_list()

    def get_opcodes(self) -> list[Any]:
        return list(self._edits)


def diff_of(old: str, new: str) -> str:
    """Return a unified diff without its two lines of file names, as `parts/diff.html` shows it."""
    before, after, lines = old.splitlines(), new.splitlines(), []
    for hunk in LineMatcher(before, after).get_grouped_opcodes():
        first, last = hunk[0], hunk[-1]
        lines.append(f"@@ -{_range(first[1], last[2])} +{_range(first[3], last[4])} @@")
        for kind, old_start, old_end, new_start, new_end in hunk:
            lines += [(" " if kind == "equal" else "-") + x for x in before[old_start:old_end]]
            lines += [] if kind == "equal" else [f"+{x}" for x in after[new_start:new_end]]
    return "\n".join(lines)


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"
