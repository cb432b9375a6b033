"""From an export's files to checked records, each with the line that it came from."""

import codecs
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from brains.errors import Invalid
from config.exports.archive import DAMAGE, Opener
from config.exports.records import FORMAT, KINDS, MANIFEST, VERSION, Manifest, Record

ShapeT = TypeVar("ShapeT", bound=BaseModel)
RecordT = TypeVar("RecordT", bound=Record)

LONGEST_LINE = 32 * 2**20
_BATCH_RECORDS, _BATCH_BYTES = 500, 4 * 2**20
_AGAIN = "Copy or export it again."


class Place(NamedTuple):
    file: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else self.file

    def error(self, cause: str) -> Invalid:
        return Invalid(f"{self}: {cause}")


class _Heading(BaseModel):
    """What the manifest of every version has, whatever else has changed."""

    format: str = ""
    version: int = 0


class Export:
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
        heading = _parse(_Heading, text, place)
        if heading.format != FORMAT:
            raise place.error(f"Its format is not '{FORMAT}', so this is not a Brain's export.")
        if heading.version > VERSION:
            raise place.error(
                f"The export has version {heading.version} of the format, and this Recollect reads "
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
        except DAMAGE as error:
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
