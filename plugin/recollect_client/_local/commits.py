"""Read commits by running git, so that the state of the working folder plays no part."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from typing import Any, NamedTuple

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.text import decode_unicode

_COMMITS_READ, _COMMITS_SENT = 1000, 200
_PATHS_OF_A_COMMIT = 5
_TRAILER = re.compile(r"(?im)^(?:[\w-]+-(?:by|id)|refs?|closes|fixes|see|link|cc): .*\n?")
_ROUTINE = re.compile(r"(?i)^(?:bump|release|merge|wip|fixup!|squash!|(?:chore|build)\(deps)")
_REVERT = re.compile(r"(?i)(?:revert|reapply)\b")
_FEWEST_WORDS = 8
# Git sets these for its hooks, and they would overrule `-C`.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")


class Blob(NamedTuple):
    path: str
    id: str
    size: int


class Git:
    def __init__(self, root: str, *, timeout: float | None = None) -> None:
        self._root, self._timeout = root, timeout

    def ask(self, *arguments: str) -> str:
        """Run git and return its output, which is empty if the command fails."""
        return self._run(*arguments).stdout.decode(errors="replace").strip()

    def resolve(self, name: str) -> str:
        commit = f"{name}^{{commit}}"
        return self.ask("rev-parse", "--verify", "--quiet", "--end-of-options", commit)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self._run("merge-base", "--is-ancestor", older, newer).returncode == 0

    def has(self, commit: str, path: str) -> bool:
        return bool(self.ask("ls-tree", "--full-tree", commit, "--", path))

    def blobs(self, commit: str) -> Iterator[Blob]:
        """Yield a commit's regular files: neither links nor submodules."""
        listing = self._require("ls-tree", "-r", "-z", "--long", "--full-tree", commit)
        for row in listing.decode(errors="replace").split("\0"):
            facts, _, path = row.partition("\t")
            if facts.startswith("100"):
                _, _, blob_id, size = facts.split()
                yield Blob(path, blob_id, int(size))

    def content(self, blob: Blob) -> bytes:
        return self._require("cat-file", "blob", blob.id)

    def text_of(self, commit: str, path: str) -> str | None:
        """Return a file's text at a commit. None if it has no such file."""
        result = self._run("cat-file", "blob", f"{commit}:{path}")
        return None if result.returncode else decode_unicode(result.stdout) or ""

    def renames(self, *revisions: str) -> dict[str, str]:
        """Return each renamed file's new path: between two commits, or since one."""
        options = ("--relative", "--find-renames", "--diff-filter=R", "--name-status", "-z")
        fields = self.ask("diff", *options, "--end-of-options", *revisions, "--").split("\0")
        return dict(zip(fields[1::3], fields[2::3], strict=True))

    def dates(self, commit: str) -> dict[str, str]:
        """Return when each recently changed file last changed."""
        dates: dict[str, str] = {}
        for _, at, _, _, paths in self._log(commit):
            dates = dict.fromkeys(paths, at) | dates
        return dates

    def informative_commits(self, commit: str, since: str | None) -> list[dict[str, Any]]:
        """Return the newest commits that say why or that undo another, oldest first."""
        known = [f"^{since}"] if since and self.resolve(since) else []
        found = []
        for commit_id, at, author, message, paths in self._log(commit, *known):
            subject, _, body = _TRAILER.sub("", message).strip().partition("\n\n")
            says_why = len(body.split()) >= _FEWEST_WORDS and not _ROUTINE.match(subject)
            if says_why or _REVERT.match(subject) or "This reverts commit" in body:
                facts = {"id": commit_id, "at": at, "author": author[:200]}
                few = paths if len(paths) <= _PATHS_OF_A_COMMIT else []
                found.append(facts | {"message": f"{subject}\n\n{body}"[:20_000], "paths": few})
        return found[:_COMMITS_SENT][::-1]

    def once_held(self, commit: str, path: str, text: str, *, as_line: bool) -> bool:
        """Return whether the file, or this text in it, is anywhere in the commit's history."""
        escaped = re.sub(r"[][.*+?^${}()|\\]", r"\\\g<0>", text)
        search = f"-G^[[:space:]]*{escaped}[[:space:]]*$" if as_line else f"-S{text}"
        pickaxe = [search] if text else []
        return bool(self.ask("log", "-1", "--format=%H", *pickaxe, commit, "--", path))

    def _log(self, *revisions: str) -> Iterator[tuple[str, str, str, str, list[str]]]:
        layout = "--format=%x00%x01%H%x00%aI%x00%an%x00%B"
        options = [f"-{_COMMITS_READ}", "--no-merges", "--no-renames", "--name-only", "-z", layout]
        log = self._require("log", "--no-show-signature", *options, *revisions, "--")
        for record in log.decode(errors="replace").split("\0\x01")[1:]:
            commit_id, at, author, message, *paths = record.split("\0")
            yield commit_id, at, author, message, [p.lstrip("\n") for p in paths if p.strip()]

    def _require(self, *arguments: str) -> bytes:
        result = self._run(*arguments)
        if result.returncode:
            reason = result.stderr.decode(errors="replace").strip()
            raise RecollectError("git", f"git failed: {reason}")
        return result.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        options = ("-c", "core.quotePath=false", "--literal-pathspecs", "--no-optional-locks")
        command = ["git", "-C", self._root, *options, *arguments]
        env = {name: text for name, text in os.environ.items() if name not in _REPOSITORY_VARIABLES}
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self._timeout,
                env=env,
            )
        except subprocess.TimeoutExpired:
            raise RecollectError("git", "git took too long.") from None
        except FileNotFoundError:
            raise RecollectError("git", "This needs git. Install it.") from None
        if result.returncode and b"safe.directory" in result.stderr:
            raise RecollectError(
                "git",
                "git refuses this repository, because another user owns it. If you trust it, run "
                f"`git config --global --add safe.directory {shlex.quote(self._root)}`.",
            )
        return result
