"""Merge two edits of one text, line by line. Nothing here touches the database."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from brains.core.diffs import LineMatcher

# Nobody would decide more one by one, so beyond this the two texts are one overlap.
MOST_OVERLAPS = 100

Lines = list[str]


class Overlap(NamedTuple):
    """A part that the two edits changed differently. Its key says where it lies."""

    key: str
    mine: Lines
    theirs: Lines


@dataclass(frozen=True)
class Merge:
    parts: list[Lines | Overlap]

    @property
    def overlaps(self) -> list[Overlap]:
        return [part for part in self.parts if isinstance(part, Overlap)]

    def text(self, keep_mine: Container[str] = (), keep_theirs: Container[str] = ()) -> str:
        """Return the merged text. An overlap whose key is in neither list gets my side."""
        lines: Lines = []
        for part in self.parts:
            if not isinstance(part, Overlap):
                lines += part
                continue
            if part.key in keep_theirs:
                lines += part.theirs
            if part.key in keep_mine or part.key not in keep_theirs:
                lines += part.mine
        return "\n".join(lines)


class _Change(NamedTuple):
    """Lines that take the place of `base[start:end]`."""

    start: int
    end: int
    lines: Lines
    is_mine: bool


def merge_texts(base: str, mine: str, theirs: str) -> Merge:
    """Apply both edits of `base`. They overlap where they change one line, or add at one place."""
    lines = base.split("\n")
    changes = [*_changes(lines, mine, is_mine=True), *_changes(lines, theirs, is_mine=False)]
    parts: list[Lines | Overlap] = []
    position = 0
    for start, end, group in _groups(sorted(changes)):
        own = _apply(lines, start, end, [change for change in group if change.is_mine])
        other = _apply(lines, start, end, [change for change in group if not change.is_mine])
        parts.append(lines[position:start])
        if len(group) == 1 or own == other:
            parts.append(own if group[0].is_mine else other)
        else:
            parts.append(Overlap(f"{start}-{end}", own, other))
        position = end
    return _limited(Merge([*parts, lines[position:]]), mine, theirs)


def compare_texts(mine: str, theirs: str) -> Merge:
    """Treat every difference as an overlap, for two texts whose common base is not known."""
    lines = theirs.split("\n")
    parts: list[Lines | Overlap] = []
    position = 0
    for start, end, own, _ in _changes(lines, mine, is_mine=True):
        parts += [lines[position:start], Overlap(f"{start}-{end}", own, lines[start:end])]
        position = end
    return _limited(Merge([*parts, lines[position:]]), mine, theirs)


def follow_line(old: Lines, new: Lines, index: int) -> int | None:
    """Return where a line of `old` is in `new`, or None if it was changed or removed."""
    for kind, start, end, new_start, _ in LineMatcher(old, new).get_opcodes():
        if kind == "equal" and start <= index < end:
            return int(new_start + index - start)
    return None


def _changes(base: Lines, edited: str, *, is_mine: bool) -> Iterator[_Change]:
    lines = edited.split("\n")
    steps = LineMatcher(base, lines).get_opcodes()
    for is_equal, run in groupby(steps, lambda step: step[0] == "equal"):
        if not is_equal:
            _, starts, ends, new_starts, new_ends = zip(*run, strict=True)
            yield _Change(starts[0], ends[-1], lines[new_starts[0] : new_ends[-1]], is_mine)


def _groups(changes: list[_Change]) -> list[tuple[int, int, list[_Change]]]:
    """Gather sorted changes that overlap, and give each group's range in the base."""
    groups: list[tuple[int, int, list[_Change]]] = []
    for change in changes:
        start, end, group = groups[-1] if groups else (-1, -1, [])
        if change.start < end or (change.start, change.end) == (start, end):
            groups[-1] = (start, max(end, change.end), group)
            group.append(change)
        else:
            groups.append((change.start, change.end, [change]))
    return groups


def _apply(base: Lines, start: int, end: int, changes: list[_Change]) -> Lines:
    lines: Lines = []
    for change in changes:
        lines += base[start : change.start] + change.lines
        start = change.end
    return lines + base[start:end]


def _limited(merge: Merge, mine: str, theirs: str) -> Merge:
    if len(merge.overlaps) <= MOST_OVERLAPS:
        return merge
    return Merge([Overlap("all", mine.split("\n"), theirs.split("\n"))])
