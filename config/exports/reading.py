"""Reads an export's zip or folder as checked records. Nothing is ever unpacked to disk."""

import codecs
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import BaseModel, ValidationError

from brains.core.errors import Invalid
from config.exports.records import FORMAT, KINDS, MANIFEST, VERSION, Manifest, Record

ShapeT = TypeVar("ShapeT", bound=BaseModel)
RecordT = TypeVar("RecordT", bound=Record)
Opener = Callable[[], IO[bytes]]

# The longest record is an attachment, with its content and its text.
LONGEST_LINE = 60 * 2**20
_BATCH_RECORDS, _BATCH_BYTES = 500, 4 * 2**20
_AGAIN = "Copy or export it again."
# What zipfile and the decompressor raise for bytes that they cannot make sense of.
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError, OSError)
_WANTED = (MANIFEST, *(kind.file for kind in KINDS))
_HARMLESS_BYTES = 64 * 2**20
_HIGHEST_RATIO = 200
_IS_ENCRYPTED = 0x1
_UNPACK = "Unpack the zip yourself, and import the folder."


@contextmanager
def open_export(path: Path) -> Iterator["Export"]:
    """Open a zip, a folder, or the manifest in a folder."""
    if path.name == MANIFEST and path.is_file():
        path = path.parent
    if path.is_dir():
        yield Export(_in_folder(path))
        return
    with _open_zip(path) as archive:
        yield Export(_in_zip(archive))


class Place(NamedTuple):
    """The file and line that a record came from, for error messages."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def error(self, cause: str) -> Invalid:
        return Invalid(f"{self}: {cause}")


class _Header(BaseModel):
    """What the manifest of every version has, whatever else has changed."""

    format: str = ""
    version: int = 0


class Export:
    """An export's manifest, and its records by kind."""

    def __init__(self, files: Mapping[str, Opener]) -> None:
        self._files = files
        self.manifest = self._read_manifest()

    def records(self, kind: type[RecordT]) -> Iterator[tuple[Place, RecordT]]:
        for batch in self.batches(kind):
            yield from batch

    def batches(self, kind: type[RecordT]) -> Iterator[list[tuple[Place, RecordT]]]:
        batch: list[tuple[Place, RecordT]] = []
        count = size = 0
        expected = self.manifest.counts.get(kind.file, 0)
        if kind.file not in self._files and not expected:
            return
        for place, line in self._lines(kind.file):
            if line.strip():
                batch.append((place, _parse(kind, line, place)))
                count, size = count + 1, size + len(line)
            if len(batch) == _BATCH_RECORDS or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if count != expected:
            raise Place(kind.file).error(
                f"It holds {count:,} records, and {MANIFEST} counts {expected:,}. {_AGAIN} "
                "If you changed it on purpose, correct the count."
            )
        yield batch

    def _read_manifest(self) -> Manifest:
        place, text = Place(MANIFEST), bytearray()
        for _, line in self._lines(MANIFEST):
            text += line
            if len(text) > _BATCH_BYTES:
                raise place.error("It is far too large for the manifest of an export.")
        header = _parse(_Header, text, place)
        if header.format != FORMAT:
            raise place.error(f"Its format is not '{FORMAT}', so this is not a Brain's export.")
        if header.version > VERSION:
            raise place.error(
                f"The export has version {header.version} of the format, and this Recollect reads "
                f"up to version {VERSION}. Upgrade Recollect."
            )
        manifest = _parse(Manifest, text, place)
        if unknown := manifest.counts.keys() - {kind.file for kind in KINDS}:
            raise place.error(f"counts: {min(unknown)[:200]!r} is no file of the format.")
        return manifest

    def _lines(self, name: str) -> Iterator[tuple[Place, bytes]]:
        if name not in self._files:
            raise Place(name).error(f"It is missing. {_AGAIN}")
        try:
            with self._files[name]() as file:
                lines = iter(partial(file.readline, LONGEST_LINE + 1), b"")
                for number, line in enumerate(lines, 1):
                    place = Place(name, number)
                    yield place, _checked(line, place)
        except _ZIP_ERRORS as error:
            raise Place(name).error(f"It cannot be read ({error}). {_AGAIN}") from None


def _checked(line: bytes, place: Place) -> bytes:
    if len(line) > LONGEST_LINE:
        raise place.error(f"It is longer than {LONGEST_LINE // 2**20} MB, which no record is.")
    try:
        line.decode()
    except UnicodeDecodeError:
        raise place.error("It is not UTF-8. Save the file as UTF-8.") from None
    if b"\x00" in line:
        raise place.error("It holds a NUL byte, so it is damaged or is not UTF-8.")
    return line.removeprefix(codecs.BOM_UTF8)


def _parse(shape: type[ShapeT], text: bytes | bytearray, place: Place) -> ShapeT:
    try:
        return shape.model_validate_json(text.rstrip(), strict=True)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
    cause = first["msg"].removeprefix("Value error, ")
    if place.line:
        cause = cause.replace(" at line 1 column ", " at column ")
    # The format's own names are plain words. Any other is the file's text.
    steps = (s if s.isalnum() or s.isidentifier() else repr(s) for s in map(str, first["loc"]))
    field = ".".join(steps)[:200]
    raise place.error(f"{field}: {cause}." if field else f"{cause}.")


def _open_zip(path: Path) -> ZipFile:
    try:
        return ZipFile(path)
    except (FileNotFoundError, PermissionError) as error:
        raise Invalid(f"{error.strerror}. Give an export's zip or folder.") from None
    except _ZIP_ERRORS:
        raise Invalid(f"It is not a zip, or it is cut short. {_AGAIN}") from None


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
    """Return the folder of the manifest that lies highest."""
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
    """Refuse an entry that is unreadable or a zip bomb. zipfile enforces the declared size."""
    if entry.flag_bits & _IS_ENCRYPTED:
        raise Invalid(f"{name}: It is encrypted. {_UNPACK}")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise Invalid(f"{name}: It is compressed by a method other than Deflate. {_UNPACK}")
    if entry.file_size > max(_HARMLESS_BYTES, _HIGHEST_RATIO * entry.compress_size):
        raise Invalid(
            f"{name}: It would unpack from {entry.compress_size:,} to {entry.file_size:,} bytes, "
            "as a zip bomb does. If you trust it, unpack it yourself and import the folder."
        )
