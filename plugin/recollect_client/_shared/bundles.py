"""Read a skill's files from a folder or a zip, and say which files a skill may hold.

The server judges on publishing, and the client on installing. A file that cannot be part of a skill
is named but not read, so that the server can say what it refused.
"""

import io
import os
import re
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import extension_of
from recollect_client._shared.read_guard import ReadGuard, refusal_by_name
from recollect_client._shared.text import decode_text

SKILL_FILE = "SKILL.md"
INSTRUCTIONS_FILE = "AGENTS.md"
MOST_FILES = 200
LARGEST_BUNDLE = 1024 * 1024
TOO_LARGE = f"A bundle may hold {MOST_FILES} files and {LARGEST_BUNDLE >> 20} MiB of text."

# Not JSON or YAML: with those, hosts let a skill's folder declare hooks, tools and servers.
_TEXT = frozenset({"md", "markdown", "txt", "text", "rst", "csv", "tsv"})
_TEXT_NAMES = frozenset({"readme", "license", "licence", "notice", "changelog"})
_SHELL_SCRIPTS = frozenset({"sh", "bash", "zsh", "fish", "ps1", "bat", "cmd"})
_SCRIPTS = _SHELL_SCRIPTS | {"py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "lua"}
_LITTER = frozenset({".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", "__pycache__"})
_NOT_PORTABLE = re.compile(
    r'[\x00-\x1f\x7f<>:"|?*\\\ufffd]|[. ]\Z|\A(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|\Z)', re.I
)
_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_UTF8_FLAG = 0x800

Files = dict[str, str | None]
Entry = tuple[str, Callable[[], bytes | None]]


def is_skill_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not _NOT_PORTABLE.search(name)


def is_litter(path: str) -> bool:
    """Return whether it is something that an operating system or a tool leaves in a folder."""
    return not _LITTER.isdisjoint(path.lower().split("/"))


def escapes(path: str) -> bool:
    return path[1:2] == ":" or not {"", ".", "..", "~"}.isdisjoint(path.split("/"))


def refusal_of(path: str) -> str:
    """Return why a file of this name is never installed, or "" if it may be."""
    steps = path.split("/")
    if escapes(path):
        return "It leads outside the skill's folder."
    if extension_of(path) in _SCRIPTS:
        return "It is a script."
    if any(step.startswith(".") for step in steps):
        return "Hosts read hidden files as settings."
    if extension_of(path) not in _TEXT and steps[-1].lower() not in _TEXT_NAMES:
        return "It is neither Markdown nor plain text."
    if len(path) > 200 or any(_NOT_PORTABLE.search(s) or len(s.encode()) > 255 for s in steps):
        return "Not every file system allows its name."
    if len(steps) > 1 and steps[-1].lower() == SKILL_FILE.lower():
        return "Hosts would take it for a further skill. Publish that one by itself."
    return refusal_by_name(path)


def read_entries(entries: Iterable[Entry]) -> Files:
    files: Files = {}
    size = 0
    for path, read in entries:
        path = path.replace("\\", "/")
        if is_litter(path):
            continue
        if path in files:
            raise RecollectError("bundle", f"{path} is in the bundle twice. Remove one.")
        # Only its own name counts here, since the folders around SKILL.md are yet to be dropped.
        data = None if refusal_of(path.rpartition("/")[2]) else read()
        size += len(data or b"")
        # UTF-16 takes twice the room of the text that it holds.
        if size > 2 * LARGEST_BUNDLE or len(files) >= MOST_FILES:
            raise RecollectError("bundle", f"It is too large. {TOO_LARGE}")
        files[path] = None if data is None else decode_text(data)
    return files


def read_zip(data: bytes) -> Files:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [m for m in archive.infolist() if not m.filename.endswith(("/", "\\"))]
            return read_entries((_name_of(m), partial(_unpack, archive, m)) for m in members)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        message = "The zip is damaged or encrypted. Pack it again, without a password."
        raise RecollectError("bundle", message) from error


def read_folder(folder: str) -> Files:
    """Read a folder. Paths begin with its own name, which names a skill that has no other."""
    guard, parent = ReadGuard(), os.path.dirname(folder)

    def read(path: str) -> bytes | None:
        return None if os.path.islink(path) or guard.refusal(path) else guard.read(path)

    def entries() -> Iterable[Entry]:
        for place, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not is_litter(name))
            links = [name for name in folders if os.path.islink(os.path.join(place, name))]
            for name in sorted(names + links):
                path = os.path.join(place, name)
                yield os.path.relpath(path, parent), partial(read, path)

    return read_entries(entries())


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes | None:
    if stat.S_ISLNK(member.external_attr >> 16):
        return None
    with archive.open(member) as file:
        return file.read(2 * LARGEST_BUNDLE + 1)


def _name_of(member: zipfile.ZipInfo) -> str:
    """Return a member's name. `zip -r` and the Finder write UTF-8 without setting its flag."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name)
