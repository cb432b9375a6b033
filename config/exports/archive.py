"""Finding an export's files in a zip or a folder. Nothing is ever unpacked to disk."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from brains.errors import Invalid
from config.exports.records import KINDS, MANIFEST

Opener = Callable[[], IO[bytes]]

# What zipfile and the decompressor raise for bytes that they cannot make sense of.
DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError, OSError)

_WANTED = (MANIFEST, *(kind.file for kind in KINDS))
_HARMLESS_BYTES = 64 * 2**20
_HIGHEST_RATIO = 200
_IS_ENCRYPTED = 0x1
_UNPACK = "Unpack the zip yourself, and import the folder."


@contextmanager
def open_archive(path: Path) -> Iterator[dict[str, Opener]]:
    """Yields those of the format's files that are there, by their paths within the export."""
    if path.name == MANIFEST and path.is_file():
        path = path.parent
    if path.is_dir():
        yield _in_folder(path)
        return
    with _open_zip(path) as archive:
        yield _in_zip(archive)


def _open_zip(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except (FileNotFoundError, PermissionError) as error:
        raise Invalid(f"{error.strerror}. Give an export's zip or folder.") from None
    except DAMAGE:
        raise Invalid("It is not a zip, or it is cut short. Copy or export it again.") from None


def _in_folder(folder: Path) -> dict[str, Opener]:
    found = (path for depth in range(3) for path in folder.glob("*/" * depth + MANIFEST))
    root = (folder / _root_among([path.relative_to(folder).as_posix() for path in found])).resolve()
    files: dict[str, Opener] = {}
    for name in _WANTED:
        if (path := root / name).is_file():
            if not path.resolve().is_relative_to(root):
                raise Invalid(f"{name}: It links to a file outside the export. Copy that file in.")
            files[name] = partial(_open_file, path)
    return files


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _in_zip(archive: ZipFile) -> dict[str, Opener]:
    entries: dict[str, list[ZipInfo]] = {}
    for entry in archive.infolist():
        # Some Windows tools write backslashes.
        path = PurePosixPath(entry.filename.replace("\\", "/"))
        if ".." in path.parts or (path.name and path.is_absolute()) or str(path)[1:2] == ":":
            raise Invalid(f"The path {entry.filename[:200]!r} escapes the export. Export it again.")
        entries.setdefault(str(path), []).append(entry)
    root = _root_among(list(entries))
    files: dict[str, Opener] = {}
    for name in _WANTED:
        for entry in entries.get(str(root / name), ()):
            if name in files:
                raise Invalid(f"{name}: The zip holds it twice. {_UNPACK}")
            _check_entry(name, entry)
            files[name] = partial(archive.open, entry)
    return files


def _root_among(names: list[str]) -> PurePosixPath:
    """The folder of the manifest that lies highest."""
    paths = (PurePosixPath(name) for name in names)
    roots = [p.parent for p in paths if p.name == MANIFEST and "__MACOSX" not in p.parts]
    roots.sort(key=lambda root: (len(root.parts), root))
    if not roots:
        raise Invalid(f"It holds no {MANIFEST}, so it is not the export of a Brain.")
    if len(roots) > 1 and len(roots[0].parts) == len(roots[1].parts):
        raise Invalid(
            f"It holds exports in {str(roots[0])!r} and {str(roots[1])!r}. Import one at a time."
        )
    return roots[0]


def _check_entry(name: str, entry: ZipInfo) -> None:
    """zipfile stops at the size that an entry declares, so that size can be relied on."""
    if entry.flag_bits & _IS_ENCRYPTED:
        raise Invalid(f"{name}: It is encrypted. {_UNPACK}")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Invalid(f"{name}: It is compressed by a method other than Deflate. {_UNPACK}")
    if entry.file_size > max(_HARMLESS_BYTES, _HIGHEST_RATIO * entry.compress_size):
        raise Invalid(
            f"{name}: It would unpack from {entry.compress_size:,} to {entry.file_size:,} bytes, "
            "as a zip bomb does. If you trust it, unpack it yourself and import the folder."
        )
