"""Bringing the server's copy of a folder or a snapshot in line, by sending only what differs.

A file's name and bytes, as they may be sent.

What the indexing commands tell their user.

The files of a folder that are worth looking at.
"""

import base64
import os
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from textwrap import shorten
from typing import Any, NamedTuple

from recollect_client._local.callers import Contributor
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import CONVERTED, extension_of, role_of
from recollect_client._shared.read_guard import ON_YOUR_LIST, ReadGuard, matches_any
from recollect_client._shared.redaction.scrubbing import redact, scrub_settings
from recollect_client._shared.terminal import counted, show, show_progress, tell
from recollect_client._shared.text import NOT_TEXT, clean_text, decode_text, detect_encoding

_BATCH_BYTES, _BATCH_FILES = 500_000, 100
# A conversion may take a minute, so few of them share a request.
_CONVERSION_WEIGHT = _BATCH_BYTES // 4

LONGEST_PATH = 500

_NAMES_SHOWN = 5
_CLAIM_WIDTH = 100

# Tools make these, and can make them again.
GENERATED = frozenset(
    """.git .hg .svn node_modules __pycache__ .venv .tox .nox .mypy_cache .pytest_cache
    .ruff_cache .hypothesis .cache .gradle .terraform .next .DS_Store Thumbs.db""".split()  # noqa: SIM905
)
_GIT_SECONDS = 20


class Listed(NamedTuple):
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
    listing: list[Listed],
    is_unseen: Callable[[str], bool],
) -> Changes:
    """`tree` is the answer of tree.open. A path that `is_unseen` is not taken for deleted."""
    changes, stored = Changes(), tree["files"]
    files: dict[str, Listed] = {}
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
                for warning in answer.get("warnings", ()):
                    show_progress("")
                    tell(warning)
                batch, weight = [], 0
    finally:
        show_progress("")
    return changes


def _load(file: Listed) -> dict[str, Any]:
    try:
        return file.load()
    except RecollectError as error:
        return {"skipped": error.message[:300]}


def sendable_name(path: str) -> str:
    """The server would change it so, and its list of paths must match the client's."""
    return redact(clean_text(path))


def encode(path: str, data: bytes, encoding: str | None = None) -> str:
    """Bytes that the server could only refuse are not sent, nor the secrets among settings."""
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
    """Grouped by reason. `counts` says how many there are, where only some are named."""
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


def show_kinds(kinds: Counter[str], files: int) -> None:
    parts = [counted(count, kind) for kind, count in kinds.most_common()]
    if others := files - kinds.total():
        parts.append(f"the path alone of {counted(others, 'file')}")
    if parts:
        show(f"  It holds {', '.join(parts)}.")


def show_claims(finished: dict[str, Any]) -> None:
    if learned := finished["learned"]:
        show(f"  Learned {counted(learned, 'claim')}.")
        claims = finished.get("claims", [])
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


class Found(NamedTuple):
    path: str
    relative: str
    refusal: str = ""
    problem: str = ""
    is_closed_folder: bool = False


def files_under(root: str, excludes: list[str], guard: ReadGuard) -> Iterator[Found]:
    """Links are not followed. What the user has excluded or listed is not even named."""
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
            yield Found(
                os.path.join(root, folder),
                folder.rstrip("/"),
                problem=problem,
                is_closed_folder=True,
            )
            continue
        for entry in entries:
            relative = folder + entry.name
            if entry.name in GENERATED or matches_any(relative, excludes):
                continue
            refusal = guard.refusal(entry.path)
            if refusal == ON_YOUR_LIST or relative in ignored:
                continue
            if refusal:
                yield Found(entry.path, relative, refusal=refusal)
            elif entry.is_symlink():
                yield Found(entry.path, relative, problem="It is a link, which is not followed.")
            elif entry.is_dir():
                folders.append(f"{relative}/")
            else:
                yield Found(entry.path, relative)


def modified_at(path: str) -> str | None:
    try:
        return datetime.fromtimestamp(os.lstat(path).st_mtime, UTC).isoformat()
    except (OSError, ValueError, OverflowError):
        return None


def _ignored_by_git(root: str) -> set[str]:
    """A folder that is itself ignored was still asked for, and git then names nothing in it."""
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
