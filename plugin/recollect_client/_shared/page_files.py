"""The files that wiki pages are imported from. A zip is checked first, and never unpacked."""

import io
import re
import stat
import unicodedata
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import LARGEST_FILE, TOO_LARGE, extension_of
from recollect_client._shared.read_guard import refusal_by_name
from recollect_client._shared.text import clean_text

Read = Callable[[], bytes]

MOST_FILES = 20_000
MOST_BYTES = 500 * 2**20
LONGEST_PATH, DEEPEST_PATH = 1000, 30
MARKDOWN = frozenset({"md", "markdown", "mdx"})
# What says that a folder is Obsidian's vault, or the one in a Brain's export.
OBSIDIAN_MARK, EXPORT_MARK = ".obsidian", ".recollect-vault"
MARKS = (OBSIDIAN_MARK, EXPORT_MARK)

_TOOLS_OWN = re.compile(
    r"(?i)\..*|node_modules|__macosx|__pycache__|_site|_build|venv|thumbs\.db|desktop\.ini|icon\r"
)
# GitBook and Azure DevOps keep the pages' images in these.
_HIDDEN_ASSETS = (".gitbook", ".attachments")
_NOTION_DATABASE = re.compile(r" [0-9a-f]{32}(?:_all)?\.csv$")
_HARMLESS_BYTES, _HIGHEST_RATIO = 32 * 2**20, 100
_IS_ENCRYPTED, _HAS_UTF8_NAME = 0x1, 0x800
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OSError)
_UNPACK = "If you trust it, unpack it and import the folder."


@dataclass
class Folder:
    """Files by their path, and why others are skipped. Tools' own files are not even named."""

    files: dict[str, Read] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    marks: set[str] = field(default_factory=set)

    def add(self, path: str, read: Read, problem: str = "") -> None:
        path = unicodedata.normalize("NFC", clean_text(path))
        steps = path.split("/")
        if steps[0] in MARKS:
            self.marks.add(steps[0])
        if any(map(is_tools_own, steps)):
            return
        if len(path) > LONGEST_PATH or len(steps) > DEEPEST_PATH:
            problem = "Its path is too long, or too many folders deep."
        if problem := problem or refusal_by_name(path):
            self.skipped[path[:LONGEST_PATH]] = problem
        elif path in self.files:
            self.skipped[path] = "There are two files of this name. The first is used."
        else:
            self.files[path] = read
        if len(self.files) + len(self.skipped) > MOST_FILES:
            raise too_large(f"It holds more than {MOST_FILES:,} files.")


def is_tools_own(name: str) -> bool:
    return bool(_TOOLS_OWN.fullmatch(name)) and name not in _HIDDEN_ASSETS


def is_page(path: str, content: bytes) -> bool:
    """Return whether a file is Markdown, a database from Notion or a page from Confluence."""
    if extension_of(path) == "html":
        return b'id="main-content"' in content and b'id="title-text"' in content
    return extension_of(path) in MARKDOWN or bool(_NOTION_DATABASE.search(path))


def too_large(cause: str) -> RecollectError:
    return RecollectError("too_large", f"{cause} Import one folder of it at a time.")


def read_zip(file: IO[bytes]) -> Folder:
    """List a zip, or the zips that are all it holds, as Notion packs an export."""
    budget = _Budget()
    entries = _entries(file, budget)
    named = [each for each in entries if not _is_litter(each[0])]
    if named and all(extension_of(path) == "zip" for path, _, _ in named):
        parts = [_entries(io.BytesIO(read()), budget) for _, read, _ in named]
    else:
        parts = [entries]
    folder = Folder()
    for part in parts:
        root = root_of(path for path, _, _ in part)
        for path, read, problem in part:
            if path.startswith(root):
                folder.add(path.removeprefix(root), read, problem)
    return folder


def root_of(paths: Iterable[str]) -> str:
    """Return where the pages begin: at an export's vault, or in the folder that wraps them all."""
    named = [path for path in paths if not _is_litter(path)]
    if vaults := [path for path in named if path.rpartition("/")[2] == EXPORT_MARK]:
        vault = min(vaults, key=len).removesuffix(EXPORT_MARK)
        if vault.endswith("wiki/") and f"{vault.removesuffix('wiki/')}manifest.json" in named:
            return vault
    tops = {"".join(path.partition("/")[:2]) for path in named}
    return top if len(tops) == 1 and (top := tops.pop()).endswith("/") else ""


def _is_litter(path: str) -> bool:
    name = path.rpartition("/")[2]
    return path.startswith("__MACOSX/") or name == ".DS_Store" or name.startswith("._")


class _Budget:
    """Counts what a zip and those in it say that they expand to. zipfile holds them to that."""

    def __init__(self) -> None:
        self._packed = self._expanded = 0

    def spend(self, packed: int, expanded: int) -> None:
        self._packed = self._packed or packed
        self._expanded += expanded
        if self._expanded > MOST_BYTES:
            cause = f"The zip expands to more than {MOST_BYTES >> 20} MiB."
        elif self._expanded > max(_HARMLESS_BYTES, _HIGHEST_RATIO * self._packed):
            cause = f"The zip expands to more than {_HIGHEST_RATIO} times its size."
        else:
            return
        raise RecollectError("too_large", f"{cause} {_UNPACK}")


def _entries(file: IO[bytes], budget: _Budget) -> list[tuple[str, Read, str]]:
    """Return each file's path, what reads it, and what keeps it from being imported."""
    try:
        packed = file.seek(0, io.SEEK_END)
        archive = ZipFile(file)
    except _ZIP_ERRORS:
        raise RecollectError("zip", "It is not a zip, or it is cut short. Make it again.") from None
    budget.spend(packed, sum(entry.file_size for entry in archive.infolist()))
    return list(_checked(archive))


def _checked(archive: ZipFile) -> Iterator[tuple[str, Read, str]]:
    for entry in archive.infolist():
        name = _name_of(entry)
        steps = [step for step in name.split("/") if step not in ("", ".")]
        if ".." in steps or (steps and re.match(r"/|[A-Za-z]:/", name)):
            raise RecollectError("zip", f"The path {name[:200]!r} escapes the zip. Make it again.")
        if entry.flag_bits & _IS_ENCRYPTED or entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            cause = "The zip is encrypted, or compressed by a method other than Deflate."
            raise RecollectError("zip", f"{cause} {_UNPACK}")
        if not steps or (name.endswith("/") and steps[-1] not in MARKS):
            continue
        problem = TOO_LARGE if entry.file_size > LARGEST_FILE else ""
        if stat.S_ISLNK(entry.external_attr >> 16):
            problem = "It is a link, which is not followed."
        yield "/".join(steps), partial(_read, archive, entry), problem


def _name_of(entry: ZipInfo) -> str:
    """Return an entry's path. macOS writes UTF-8 without saying so, and Windows backslashes."""
    name = entry.filename
    if not entry.flag_bits & _HAS_UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _read(archive: ZipFile, entry: ZipInfo) -> bytes:
    try:
        with archive.open(entry) as member:
            return member.read(entry.file_size + 1)
    except _ZIP_ERRORS:
        message = f"The zip is damaged at {entry.filename[:200]!r}. Make it again."
        raise RecollectError("zip", message) from None
