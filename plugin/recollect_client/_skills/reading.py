"""A folder, a zip or loose files as the `files` of `skills.publish`.

A file that cannot be part of a skill is named but not read, so the server can say what it refused.
"""

import io
import os
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from recollect_client._decoding import decode_text
from recollect_client._errors import RecollectError
from recollect_client._read_guard import ReadGuard
from recollect_client._skills.paths import LARGEST_BUNDLE, MOST_FILES, is_litter, refusal_of

Files = dict[str, str | None]
Entry = tuple[str, Callable[[], bytes | None]]

_UTF8_FLAG = 0x800
TOO_LARGE = f"A bundle may hold {MOST_FILES} files and {LARGEST_BUNDLE >> 20} MiB of text."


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
        raise RecollectError(
            "bundle", "The zip is damaged or encrypted. Pack it again, without a password."
        ) from error


def read_folder(folder: str) -> Files:
    """The paths begin with the folder's own name, which names a skill that has no other."""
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
    """`zip -r` and the Finder write names in UTF-8, and do not set the flag that says so."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return unicodedata.normalize("NFC", name)
