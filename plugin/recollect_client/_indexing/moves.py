"""Follow files, folders and anchored lines to where the default branch has moved them."""

from collections.abc import Callable
from functools import cache
from typing import Any

from recollect_client._local.commits import Git
from recollect_client._shared.anchors import still_holds

_MOST_HOPS = 5
_COMMITS_TRIED = 5
_FILES_TRIED = 50
_MOST_MOVES = 1000


def find_moves(
    git: Git, commit: str, wanted: dict[str, Any], is_private: Callable[[str], bool]
) -> dict[str, dict[Any, str]]:
    """Return the moves for `checkout.report`. `wanted` is the answer of `checkout.inspect`."""
    finder = _MoveFinder(git, commit)
    paths = {path: finder.of_path(path) for path in wanted["paths"] if not is_private(path)}
    anchors = {a["id"]: finder.of_anchor(a) for a in wanted["anchors"] if not is_private(a["path"])}
    return {
        name: dict([(k, to) for k, to in moves.items() if to and not is_private(to)][:_MOST_MOVES])
        for name, moves in (("moved_paths", paths), ("moved_anchors", anchors))
    }


class _MoveFinder:
    """Its methods return the new path, or None for what has stayed, gone or never arrived."""

    def __init__(self, git: Git, commit: str) -> None:
        self._git, self._commit = git, commit
        listing = git.ask("ls-tree", "-r", "-t", "-z", "--name-only", commit)
        self._present = set(listing.split("\0"))
        self._text_of, self._renames = cache(git.text_of), cache(git.renames)

    def of_path(self, start: str) -> str | None:
        path: str | None = start
        for _ in range(_MOST_HOPS):
            if path is None or path in self._present:
                return None if path == start else path
            removals = self._last_changes(path)
            path = self._renamed_by(removals[0], path) if removals else None
        return None

    def of_anchor(self, anchor: dict[str, Any]) -> str | None:
        path = self.of_path(anchor["path"]) or anchor["path"]
        for _ in range(_MOST_HOPS):
            if self._holds(anchor, self._commit, path) or not anchor["text"].strip():
                return None if path == anchor["path"] else path
            if not (gainer := self._file_that_gained(anchor, path)):
                break
            path = self.of_path(gainer) or gainer
        return None

    def _renamed_by(self, commit: str, path: str) -> str | None:
        renames = self._renames(f"{commit}^", commit)
        # A folder has moved if its files all went to one place.
        places = {
            new.removesuffix(old.removeprefix(path))
            for old, new in renames.items()
            if f"{old}/".startswith(f"{path}/") and new.endswith(old.removeprefix(path))
        }
        return places.pop() if len(places) == 1 else None

    def _file_that_gained(self, anchor: dict[str, Any], path: str) -> str | None:
        """Return the file that gained the lines in the very commit in which this one lost them."""
        word = max(
            "".join(c if c.isalnum() else " " for c in anchor["text"]).split(), key=len, default=""
        )
        for commit in self._last_changes(path, f"-S{word}") if word else ():
            if self._holds(anchor, f"{commit}^", path):
                changed = self._git.ask("diff", "--name-only", "-z", f"{commit}^", commit, "--")
                gained = (
                    other
                    for other in changed.split("\0")[:_FILES_TRIED]
                    if self._holds(anchor, commit, other)
                    and not self._holds(anchor, f"{commit}^", other)
                )
                return next(gained, None)
        return None

    def _holds(self, anchor: dict[str, Any], commit: str, path: str) -> bool:
        return still_holds(anchor, self._text_of(commit, path))

    def _last_changes(self, path: str, *options: str) -> list[str]:
        history = ("--first-parent", "-m", "-s", f"-{_COMMITS_TRIED}", "--format=%H", *options)
        return self._git.ask("log", *history, self._commit, "--", path).split()
