"""Find the files that are worth sending, update the server's copy, and report what was sent."""

import base64
import os
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from textwrap import shorten
from typing import Any, NamedTuple

from recollect_client._local.callers import Contributor
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import CONVERTED, extension_of, role_of
from recollect_client._shared.read_guard import ON_NEVER_READ_LIST, ReadGuard, matches_any
from recollect_client._shared.redaction.scrubbing import redact, scrub_settings
from recollect_client._shared.terminal import counted, show, show_progress, tell
from recollect_client._shared.text import NOT_TEXT, clean_text, decode_text, detect_encoding

LONGEST_PATH = 500
# Tools make these, and can make them again.
_GENERATED = frozenset(
    """.git .hg .svn node_modules __pycache__ .venv .tox .nox .mypy_cache .pytest_cache
    .ruff_cache .hypothesis .cache .gradle .terraform .next .DS_Store Thumbs.db""".split()  # noqa: SIM905
)
_GIT_SECONDS = 20

_BATCH_BYTES, _BATCH_FILES = 500_000, 100
# A conversion may take a minute, so few of them share a request.
_CONVERSION_WEIGHT = _BATCH_BYTES // 4

_NAMES_SHOWN = 5
_CLAIM_WIDTH = 100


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
            if refusal or entry.is_symlink():
                problem = refusal or "It is a link, which is not followed."
                yield FoundFile(entry.path, relative, problem)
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


class ListedFile(NamedTuple):
    path: str
    digest: str
    load: Callable[[], dict[str, Any]]
    repository: str | None = None


@dataclass
class Changes:
    added: int = 0
    changed: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return (
            f"{counted(self.added, 'new file')}, {self.changed} changed, "
            f"{self.removed} removed, {self.unchanged} unchanged"
        )


def send_changes(
    brain: Contributor,
    tree: dict[str, Any],
    listing: list[ListedFile],
    is_unseen: Callable[[str], bool],
) -> Changes:
    """Send what differs from `tree`, the answer of `tree.open`.

    A stored path for which `is_unseen` is true is not taken for deleted.
    """
    changes, stored = Changes(), tree["files"]
    files: dict[str, ListedFile] = {}
    for each in listing:
        if len(path := sendable_name(each.path)) > LONGEST_PATH:
            changes.skipped[path] = f"Its path is over {LONGEST_PATH} characters."
        elif files.setdefault(path, each) is not each:
            changes.skipped[path] = "Its name cannot be told from another's. Rename it."
    due = [path for path, each in files.items() if stored.get(path) != each.digest]
    gone = sorted(path for path in stored.keys() - files.keys() if not is_unseen(path))
    changes.added = sum(path not in stored for path in due)
    changes.changed, changes.unchanged = len(due) - changes.added, len(files) - len(due)
    changes.removed = len(gone)

    for start in range(0, len(gone), _BATCH_FILES):
        brain.call("tree.update", id=tree["id"], removed=gone[start : start + _BATCH_FILES])
    batch: list[dict[str, Any]] = []
    weight = 0
    try:
        for number, path in enumerate(due, 1):
            file = {"path": path, "digest": files[path].digest, **_load(files[path])}
            if repository := files[path].repository:
                file["repository"] = repository
            batch.append(file)
            is_converted = extension_of(path) in CONVERTED and "content_base64" in file
            weight += len(str(file)) + _CONVERSION_WEIGHT * is_converted
            if weight > _BATCH_BYTES or len(batch) == _BATCH_FILES or number == len(due):
                show_progress(f"Sending file {number} of {len(due)}")
                answer = brain.call("tree.update", id=tree["id"], files=batch)
                changes.skipped |= {each["path"]: each["reason"] for each in answer["skipped"]}
                for warning in answer["warnings"]:
                    show_progress("")
                    tell(warning)
                batch, weight = [], 0
    finally:
        show_progress("")
    return changes


def _load(file: ListedFile) -> dict[str, Any]:
    try:
        return file.load()
    except RecollectError as error:
        return {"skipped": error.message[:300]}


def encode(path: str, data: bytes, encoding: str | None = None) -> str:
    """Return a file's content as base64, less the secrets among settings. Refuse binary data."""
    is_document = extension_of(path) in CONVERTED or data.startswith(b"%PDF-")
    is_explained = extension_of(path) in ("doc", "ppt", "msg")
    if not (is_document or is_explained or encoding) and detect_encoding(data) is None:
        raise RecollectError("binary", NOT_TEXT)
    if role_of(path) and not is_document:
        if (text := decode_text(data, encoding)) is None:
            raise RecollectError("binary", NOT_TEXT)
        data = scrub_settings(text).encode(encoding or "utf-8", "replace")
    return base64.b64encode(data).decode()


def show_skipped(skipped: dict[str, str], counts: dict[str, int] | None = None) -> None:
    """List skipped files by reason. `counts` gives the totals, where only some are named."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for path, reason in skipped.items():
        by_reason[reason].append(path)
    for reason, count in (counts or {r: len(paths) for r, paths in by_reason.items()}).items():
        show(f"  Skipped {counted(count, 'file')}. {reason}")
        names = by_reason[reason][:_NAMES_SHOWN]
        for name in names:
            show(f"    {name}")
        if names and count > len(names):
            show(f"    and {count - len(names)} more")


def show_claims(finished: dict[str, Any]) -> None:
    if learned := finished["learned"]:
        show(f"  Learned {counted(learned, 'claim')}.")
        claims = finished["claims"]
        for claim in claims:
            show(f"    {claim['kind']}: {shorten(claim['text'], _CLAIM_WIDTH, placeholder=' …')}")
        if claims and learned > len(claims):
            show(f"    and {learned - len(claims)} more")
    if count := finished["to_review"]:
        show(f"  Sent {counted(count, 'outdated claim')} to review.")


def note_if_agent(brain: Contributor) -> None:
    if brain.is_agent and brain.slug != "personal":
        tell(
            "This ran with the agents' token, so what is learned from it stays unverified. "
            "To vouch for it, run `recollect login` and repeat the command."
        )
