"""Bringing the server's copy of a folder or a snapshot in line, by sending only what differs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recollect_client._callers import Contributor
from recollect_client._errors import RecollectError
from recollect_client._file_kinds import CONVERTED, extension_of
from recollect_client._indexing.payloads import LONGEST_PATH, sendable_name
from recollect_client._terminal import counted, show_progress, tell

_BATCH_BYTES, _BATCH_FILES = 500_000, 100
# A conversion may take a minute, so few of them share a request.
_CONVERSION_WEIGHT = _BATCH_BYTES // 4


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
