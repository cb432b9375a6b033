"""Find the files of a folder that are worth sending, with their names and dates."""

import os
import subprocess
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from recollect_client._shared.read_guard import ON_NEVER_READ_LIST, ReadGuard, matches_any
from recollect_client._shared.redaction.scrubbing import redact
from recollect_client._shared.text import clean_text

LONGEST_PATH = 500
# Tools make these, and can make them again.
_GENERATED = frozenset(
    """.git .hg .svn node_modules __pycache__ .venv .tox .nox .mypy_cache .pytest_cache
    .ruff_cache .hypothesis .cache .gradle .terraform .next .DS_Store Thumbs.db""".split()  # noqa: SIM905
)
_GIT_SECONDS = 20


class FoundFile(NamedTuple):
    path: str
    relative: str
    # Why it cannot be sent, if it cannot.
    problem: str = ""
    is_unreadable_folder: bool = False


def files_under(root: str, excludes: list[str], guard: ReadGuard) -> Iterator[FoundFile]:
    """Yield a folder's files, without following links.

    What the user has excluded, or put on the never-read list, is not even named.
    """
    ignored = _ignored_by_git(root)
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = sorted(os.scandir(os.path.join(root, folder)), key=lambda entry: entry.name)
        except OSError as error:
            if not folder:
                raise
            problem = f"It cannot be read: {error.strerror}."
            path, relative = os.path.join(root, folder), folder.rstrip("/")
            yield FoundFile(path, relative, problem=problem, is_unreadable_folder=True)
            continue
        for entry in entries:
            relative = folder + entry.name
            if entry.name in _GENERATED or matches_any(relative, excludes):
                continue
            refusal = guard.refusal(entry.path)
            if refusal == ON_NEVER_READ_LIST or relative in ignored:
                continue
            if refusal:
                yield FoundFile(entry.path, relative, problem=refusal)
            elif entry.is_symlink():
                yield FoundFile(
                    entry.path, relative, problem="It is a link, which is not followed."
                )
            elif entry.is_dir():
                folders.append(f"{relative}/")
            else:
                yield FoundFile(entry.path, relative)


def modified_at(path: str) -> str | None:
    try:
        return datetime.fromtimestamp(os.lstat(path).st_mtime, UTC).isoformat()
    except (OSError, ValueError, OverflowError):
        return None


def sendable_name(path: str) -> str:
    """Clean and redact a path as the server would, so that both list it alike."""
    return redact(clean_text(path))


def _ignored_by_git(root: str) -> set[str]:
    """Return the paths that git ignores. In a folder that is itself ignored, there are none."""
    # The monitor is a program that the folder's own settings would choose.
    command = ["git", "-c", "core.fsmonitor=false", "--no-optional-locks", "ls-files", "-z"]
    try:
        listing = subprocess.run(
            [*command, "--others", "--ignored", "--exclude-standard", "--directory"],
            cwd=root,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return set()
    return {os.fsdecode(path).rstrip("/") for path in listing.split(b"\0")}
