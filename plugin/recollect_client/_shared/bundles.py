"""Read a skill's files from a folder or a zip, and say which files a skill may hold.

The server judges on publishing, and the client on installing. A file that cannot be part of a skill
is named but not read, so that the server can say what it refused.
"""

import base64
import hashlib
import io
import json
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from typing import Any, NamedTuple

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import extension_of
from recollect_client._shared.read_guard import ReadGuard, refusal_by_name
from recollect_client._shared.text import decode_text

SKILL_FILE = "SKILL.md"
INSTRUCTIONS_FILE = "AGENTS.md"
MOST_FILES = 200
LARGEST_BUNDLE = 1024 * 1024
LARGEST_ASSETS = 8 * 1024 * 1024
TOO_LARGE = (
    f"A bundle may hold {MOST_FILES} files, with {LARGEST_BUNDLE >> 20} MiB of text and, where "
    f"they are allowed, {LARGEST_ASSETS >> 20} MiB of scripts and assets."
)
WINDOWS_SCRIPTS = frozenset({"ps1", "bat", "cmd"})

_TEXT = frozenset({"md", "markdown", "txt", "text", "rst", "csv", "tsv"})
_TEXT_NAMES = frozenset({"readme", "license", "licence", "notice", "changelog"})
_SHELL_SCRIPTS = WINDOWS_SCRIPTS | {"sh", "bash", "zsh", "fish"}
_SCRIPTS = _SHELL_SCRIPTS | {"py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua"}
# With these, hosts let a folder declare hooks, permissions and servers.
_HOST_SETTINGS = re.compile(
    r"(?:(?:agents|hooks|monitors|policies)/.*|hooks|plugin|mcp|lsp|skill|opencode|\w+-extension"
    r"|settings(?:\.local)?)\.(?:jsonc?|ya?ml|toml)",
    re.I,
)
_LITTER = frozenset({".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", "__pycache__"})
_NOT_PORTABLE = re.compile(
    r'[\x00-\x1f\x7f<>:"|?*\\\ufffd]|[. ]\Z|\A(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z)', re.I
)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_UTF8_FLAG = 0x800
# Git's mode for a submodule.
_GITLINK = 0o160000


class Asset(NamedTuple):
    """A script, or any other file that is not Markdown or plain text."""

    data: bytes
    executable: bool = False


class Pointer(Enum):
    """An entry that only points to files elsewhere."""

    LINK = "link"
    SUBMODULE = "submodule"


class Entry(NamedTuple):
    path: str
    read: Callable[[], bytes | None]
    # As `stat`, zip and git give it.
    mode: int = 0


Content = str | Asset | Pointer | None
Files = dict[str, Content]


def is_skill_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _NOT_PORTABLE.search(name)


def is_litter(path: str) -> bool:
    """Return whether it is something that an operating system or a tool leaves in a folder."""
    return not _LITTER.isdisjoint(path.lower().split("/"))


def escapes(path: str) -> bool:
    return path[1:2] == ":" or not {"", ".", "..", "~"}.isdisjoint(path.split("/"))


def is_script_name(path: str) -> bool:
    return extension_of(path) in _SCRIPTS


def is_text_name(path: str) -> bool:
    return extension_of(path) in _TEXT or path.rpartition("/")[2].lower() in _TEXT_NAMES


def refusal_of(path: str, *, scripts: bool = False) -> str:
    """Return why a file of this name is not installed, or "" if it may be.

    `scripts` says whether the bundle may hold scripts and assets.
    """
    steps = path.split("/")
    if escapes(path):
        return "It leads outside the skill's folder."
    if is_script_name(path) and not scripts:
        return "It is a script."
    if any(step.startswith(".") for step in steps):
        return "Hosts read hidden files as settings."
    if _HOST_SETTINGS.fullmatch(path):
        return "Hosts read hooks, permissions or servers from it."
    if not (scripts or is_text_name(path)):
        return "It is neither Markdown nor plain text."
    if len(path) > 200 or any(_NOT_PORTABLE.search(s) or len(s.encode()) > 255 for s in steps):
        return "Not every file system allows its name."
    if len(steps) > 1 and steps[-1].lower() == SKILL_FILE.lower():
        return "Hosts would take it for a further skill. Publish that one by itself."
    return refusal_by_name(path)


def exact_digest(files: dict[str, str], binaries: dict[str, str], executables: list[str]) -> str:
    """Return the SHA-256 of a bundle with scripts. A person approves it, and a client checks it."""
    whole = json.dumps([files, binaries, sorted(executables)], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()


def as_arguments(files: Files) -> dict[str, Any]:
    """Return the files as `skills.publish` takes them."""
    assets = {path: each for path, each in files.items() if isinstance(each, Asset)}
    pointers = {path: each for path, each in files.items() if isinstance(each, Pointer)}
    return {
        "files": {path: each for path, each in files.items() if isinstance(each, str | None)},
        "files_base64": {path: base64.b64encode(a.data).decode() for path, a in assets.items()},
        "executables": [path for path, asset in assets.items() if asset.executable],
        "pointers": {path: pointer.value for path, pointer in pointers.items()},
    }


def read_entries(entries: Iterable[Entry], *, scripts: bool = False) -> Files:
    files: Files = {}
    # UTF-16 takes twice the room of the text that it holds.
    room = 2 * LARGEST_BUNDLE + (LARGEST_ASSETS if scripts else 0)
    for entry in entries:
        path = entry.path.replace("\\", "/")
        if is_litter(path):
            continue
        if path in files:
            raise RecollectError("bundle", f"{path} is in the bundle twice. Remove one.")
        pointer = _pointer_of(entry.mode)
        data = None if pointer or _is_refused_anywhere(path, scripts=scripts) else _read(entry)
        room -= len(data or b"")
        if room < 0 or len(files) >= MOST_FILES:
            raise RecollectError("bundle", f"It is too large. {TOO_LARGE}")
        files[path] = pointer if data is None else _content_of(entry, data, scripts=scripts)
    return files


def read_zip(data: bytes, *, scripts: bool = False) -> Files:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = (
                Entry(
                    _name_of(member), partial(_unpack, archive, member), member.external_attr >> 16
                )
                for member in archive.infolist()
                if not member.filename.endswith(("/", "\\"))
            )
            return read_entries(entries, scripts=scripts)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        message = "The zip is damaged or encrypted. Pack it again, without a password."
        raise RecollectError("bundle", message) from error


def read_folder(folder: str, *, scripts: bool = False) -> Files:
    guard = ReadGuard()

    def read(path: str) -> bytes | None:
        return None if guard.refusal(path) else guard.read(path)

    def entries() -> Iterator[Entry]:
        for place, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not is_litter(name))
            links = [name for name in folders if os.path.islink(os.path.join(place, name))]
            for name in sorted(names + links):
                path = os.path.join(place, name)
                relative = os.path.relpath(path, folder).replace(os.sep, "/")
                yield Entry(relative, partial(read, path), os.lstat(path).st_mode)

    return read_skill(os.path.basename(folder), entries(), scripts=scripts)


def read_skill(folder_name: str, entries: Iterable[Entry], *, scripts: bool) -> Files:
    """Read the entries of one skill's folder, whose name serves a skill that has no other."""

    def inside(entry: Entry) -> Entry:
        read = (lambda: None) if refusal_of(entry.path, scripts=scripts) else entry.read
        return Entry(f"{folder_name or 'skill'}/{entry.path}", read, entry.mode)

    return read_entries(map(inside, entries), scripts=scripts)


def _pointer_of(mode: int) -> Pointer | None:
    return {stat.S_IFLNK: Pointer.LINK, _GITLINK: Pointer.SUBMODULE}.get(stat.S_IFMT(mode))


def _is_refused_anywhere(path: str, *, scripts: bool) -> bool:
    """Judge a file by its own name, since the folders around SKILL.md are yet to be dropped."""
    name = path.rpartition("/")[2]
    return bool(
        name.startswith(".") or refusal_by_name(name) or not (scripts or is_text_name(name))
    )


def _read(entry: Entry) -> bytes | None:
    try:
        return entry.read()
    except RecollectError as error:
        raise RecollectError(error.code, f"{entry.path}: {error.message}") from None


def _content_of(entry: Entry, data: bytes, *, scripts: bool) -> Content:
    text = decode_text(data) if is_text_name(entry.path.replace("\\", "/")) else None
    if text is None and scripts:
        return Asset(data, executable=bool(entry.mode & stat.S_IXUSR))
    return text


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(2 * LARGEST_BUNDLE + LARGEST_ASSETS + 1)


def _name_of(member: zipfile.ZipInfo) -> str:
    """Return a member's name. `zip -r` and the Finder write UTF-8 without setting its flag."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name)
