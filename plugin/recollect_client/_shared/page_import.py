"""Import a folder that may be too large for one request. The command and the portal both do this.

Each call of `page.import` gets the text of all pages, since any may link to any other, and makes
the next few. It only hears of the other files, and those that its pages need are sent one by one.
"""

import base64
import hashlib
import io
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.page_files import Folder, is_page, too_large

Call = Callable[..., dict[str, Any]]

OUTCOMES = ("created", "updated", "unchanged", "kept")

# With the list of files, and as base64, this fits a request of 16 MiB.
_LARGEST_REQUEST = 11 * 2**20
_FEWEST_AT_ONCE, _MOST_AT_ONCE, _STEPS = 20, 250, 20
_ABOUT_ONE_FILE = (400, 409, 413)


class Progress(NamedTuple):
    done: int
    total: int


class FolderImport:
    """One run. `call` runs an operation by its name, and raises `RecollectError`."""

    def __init__(self, call: Call, folder: Folder, *, parent: str | None, preview: bool) -> None:
        self._call, self._folder = call, folder
        self._options = {"parent": parent, "preview": preview}
        self._skipped = dict(folder.skipped)
        self._items: list[dict[str, Any]] = []

    def run(self) -> Iterator[Progress]:
        arguments = self._pack() | self._options
        start, limit, unused = 0, _FEWEST_AT_ONCE, None
        while start is not None:
            answer = self._call("page.import", **arguments, start=start, limit=limit)
            # A file is skipped only if no call had a use for it.
            skipped = {(each["path"], each["reason"]) for each in answer["skipped"]}
            unused = skipped if unused is None else unused & skipped
            for item in answer["items"]:
                self._items.append(item)
                for file in item.pop("awaited"):
                    yield Progress(len(self._items) - 1, answer["total"])
                    item["notes"] += self._attach(item["id"], **file)
            yield Progress(len(self._items), answer["total"])
            start = answer["next"]
            limit = min(max(answer["total"] // _STEPS, _FEWEST_AT_ONCE), _MOST_AT_ONCE)
        self._skipped.update(unused or ())

    def report(self) -> dict[str, Any]:
        counts = Counter(item["outcome"] for item in self._items)
        return {
            "preview": self._options["preview"],
            **{outcome: counts[outcome] for outcome in OUTCOMES},
            "items": self._items,
            "skipped": [{"path": p, "reason": why} for p, why in sorted(self._skipped.items())],
        }

    def _pack(self) -> dict[str, Any]:
        """Return a zip of the pages, and a list of the other files."""
        packed, listed, size_of_list = io.BytesIO(), [], 0
        with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
            # The server unwraps one folder, which must not be one of the user's.
            for mark in self._folder.marks:
                archive.writestr(f"pages/{mark}", b"")
            for path, content in self._contents():
                if is_page(path, content):
                    archive.writestr(f"pages/{path}", content)
                else:
                    listed.append({"path": path, "sha256": hashlib.sha256(content).hexdigest()})
                    size_of_list += len(ascii(listed[-1]))
                if packed.tell() + size_of_list > _LARGEST_REQUEST:
                    raise too_large(f"Its text is over {_LARGEST_REQUEST >> 20} MiB, compressed.")
        return {"zip_base64": base64.b64encode(packed.getvalue()).decode(), "other_files": listed}

    def _contents(self) -> Iterator[tuple[str, bytes]]:
        for path, read in self._folder.files.items():
            try:
                yield path, read()
            except RecollectError as error:
                if error.code == "zip":
                    raise
                self._skipped[path] = error.message

    def _attach(self, page: str, path: str, name: str) -> list[str]:
        """Send a file that a page awaits, and return notes on it."""
        try:
            content = base64.b64encode(self._folder.files[path]()).decode()
            added = self._call("attachment.add", page=page, filename=name, content_base64=content)
        except RecollectError as error:
            if error.code != "file" and error.status not in _ABOUT_ONE_FILE:
                raise
            return [f"{path}: {error.message}"]
        return [f"{name}: {warning}" for warning in added["warnings"]]
