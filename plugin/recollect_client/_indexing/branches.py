"""Tell which branches have reached the default branch, and where that has moved files and lines.

Commits differ after a rebase or a squash, and their changed lines do not. So a branch is known by
a sample of those, which outlasts the branch and lets a teammate's clone judge it too.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from recollect_client._local.commits import Git
from recollect_client._shared.anchors import still_holds
from recollect_client._shared.files import digest
from recollect_client._shared.read_guard import refusal_by_name
from recollect_client._shared.redaction.scrubbing import scrub

_SAMPLE = 100
_COMMITS_READ = 500
# Review may have changed some lines. Less is enough once its author has deleted the branch.
_MERGED_SHARE, _DELETED_SHARE = 0.8, 0.5
_PATCH = (
    *("--unified=0", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color"),
    *("--src-prefix=a/", "--dst-prefix=b/"),
)
_FILE_HEADER = "diff --git a/"
_MAKES_A_COMMIT = ("commit", "cherry-pick", "revert", "am")

_MOST_HOPS = 5
_COMMITS_TRIED = 5
_FILES_TRIED = 50
_MOST_MOVES = 1000


class Work(NamedTuple):
    base: str  # Where it left the default branch.
    changes: list[str]


class Branches:
    """A clone's branches. `defaults` are the default branch's tips: origin's, and the local one."""

    def __init__(self, git: Git, defaults: list[str], is_private: Callable[[str], bool]) -> None:
        self._git, self._defaults, self._is_private = git, defaults, is_private
        self._landed_since = cache(self._read_landed)

    def report(self, known: list[dict[str, Any]], current: str | None) -> list[dict[str, Any]]:
        """Return the branches' states for `checkout.report`. `known` is from `checkout.inspect`."""
        own = {row["name"] for row in known if row["is_yours"]}
        states = [self._known_state(row, current) | {"user": row["user"]} for row in known]
        if current and current not in own:
            states.insert(0, self._local_state(current, current, current))
        return states

    def _known_state(self, row: dict[str, Any], current: str | None) -> dict[str, Any]:
        name = row["name"]
        if row["is_yours"] and (local := self._local_name(name)):
            return self._local_state(name, local, current)
        pushed = self._git.ask("for-each-ref", "--format=%(objectname)", f"refs/remotes/*/{name}")
        tip, has_commits = self._last_tip(name, row["since"]) if row["is_yours"] else ("", False)
        tips = [*pushed.split(), *filter(None, [tip])]
        works = [Work(row["base"], row["changes"]), *map(self._committed_work, tips)]
        is_deleted = not pushed and (row["is_here"] or bool(tip))
        share = _DELETED_SHARE if is_deleted else _MERGED_SHARE
        if (
            (has_commits and self._is_merged(tip))
            or any(self._has_landed(work, share) for work in works)
            or self._is_named_by_a_merge(name, row["since"])
        ):
            return {"name": name, "state": "merged"}
        # Its commits may live on in another branch, which has yet to be merged.
        lives_on = has_commits and self._git.ask("for-each-ref", "--contains", tip, "refs/heads")
        return {"name": name, "state": "abandoned" if is_deleted and not lives_on else "open"}

    def _local_state(self, name: str, local: str, current: str | None) -> dict[str, Any]:
        tip = self._git.resolve(f"refs/heads/{local}")
        work = self._committed_work(tip)
        # A new branch is part of the default one too, so it takes a commit of its own.
        log = self._git.ask("log", "--walk-reflogs", "--format=%gs", f"refs/heads/{local}", "--")
        has_commits = any(each.startswith(_MAKES_A_COMMIT) for each in log.splitlines())
        if self._has_landed(work, _MERGED_SHARE) or (has_commits and self._is_merged(tip)):
            return {"name": name, "state": "merged"} | (work._asdict() if work.changes else {})
        if local == current and work.base:
            new = self._git.ask("ls-files", "--others", "--exclude-standard", "-z").split("\0")
            patch = self._git.ask("diff", *_PATCH, work.base, "--")
            added = "".join(f"{_FILE_HEADER}{path} b/{path}\nnew file\n" for path in new if path)
            work = Work(work.base, self._sample(patch) or self._sample(added))
        return {"name": name, "state": "open", **work._asdict()}

    def _local_name(self, name: str) -> str | None:
        """Return what the branch is called now, since `git branch --move` may have renamed it."""
        listing = self._git.ask("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")
        branches = listing.split()
        if name in branches:
            return name
        renamed = f"Branch: renamed refs/heads/{name} to "
        entries = self._git.ask("log", "--walk-reflogs", "--format=%gD %gs", "--branches", "--")
        found = re.search(rf"(?m)^(?:refs/heads/)?(\S+)@\{{\d+\}} {re.escape(renamed)}", entries)
        return found[1] if found and found[1] in branches else None

    def _last_tip(self, name: str, since: str) -> tuple[str, bool]:
        """Return a deleted branch's last commit here, and whether any was made on it."""
        reflog = ("log", "--walk-reflogs", "--format=%H %gs", "HEAD")
        log = self._git.ask(*reflog, f"--since={since}", "--")
        earlier = self._git.ask(*reflog, "--")
        entries = [line.partition(" ")[::2] for line in earlier.splitlines()]
        leaving = f"checkout: moving from {name} to "
        recent = enumerate(entries[: len(log.splitlines())], 1)
        after = next((place for place, (_, what) in recent if what.startswith(leaving)), None)
        if after is None or after == len(entries):
            return "", False
        has_commits = False
        for _, what in entries[after:]:
            if what.startswith("checkout: "):
                break
            has_commits |= what.startswith(_MAKES_A_COMMIT)
        return entries[after][0], has_commits

    def _is_named_by_a_merge(self, name: str, since: str) -> bool:
        options = ("--first-parent", "--merges", f"--since={since}", "--format=%s")
        subjects = self._git.ask("log", *options, *self._defaults, "--")
        forms = (
            r"branch '(?:origin/)?{0}'|pull request #\d+ from [^/\s]+/{0}$|in {0} \(pull request"
        )
        return bool(re.search(rf"(?m)^Merged? (?:{forms.format(re.escape(name))})", subjects))

    def _is_merged(self, tip: str) -> bool:
        return any(self._git.is_ancestor(tip, default) for default in self._defaults)

    def _has_landed(self, work: Work, share: float) -> bool:
        landed = self._landed_since(work.base).intersection(work.changes) if work.changes else ()
        return len(landed) >= share * len(work.changes) > 0

    def _committed_work(self, tip: str) -> Work:
        base = self._git.ask("merge-base", tip, *self._defaults) if tip else ""
        patch = base and self._git.ask("diff", *_PATCH, base, tip, "--")
        return Work(base, self._sample(patch))

    def _read_landed(self, base: str) -> set[str]:
        history = ("--first-parent", "-m", f"-{_COMMITS_READ}", "--format=", *_PATCH)
        revisions = (*self._defaults, f"^{base}", "--")
        return set(_changes_in(self._git.ask("log", *history, *revisions)))

    def _sample(self, patch: str) -> list[str]:
        """Return digests of some changed lines. A secret's could be guessed, so it is left out."""
        changes = _changes_in(patch)
        shareable = (
            key
            for key, (path, line) in sorted(changes.items())[: 2 * _SAMPLE]
            if not (self._is_private(path) or refusal_by_name(path)) and scrub(line) == line
        )
        return list(shareable)[:_SAMPLE]


def _changes_in(patch: str) -> dict[str, tuple[str, str]]:
    """Return each new file and each changed line that says something, by its digest."""
    changes, path, in_header = {}, "", False
    for line in patch.split("\n"):
        if line.startswith(_FILE_HEADER):
            both = line.removeprefix(_FILE_HEADER)
            path, in_header = both[: (len(both) - len(" b/")) // 2], True
        in_header &= not line.startswith("@@")
        if line.startswith("new file") if in_header else re.match(r"[-+].*\w", line):
            text = "" if in_header else line
            changes[digest(f"{path}\0{''.join(text.split())}".encode())[:8]] = (path, text[1:])
    return changes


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
        words = "".join(c if c.isalnum() else " " for c in anchor["text"]).split()
        word = max(words, key=len, default="")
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
