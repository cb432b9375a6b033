"""A file's text, or the reason why it has none."""

import io
import zipfile
from typing import NamedTuple

from brains.errors import Invalid, TooLarge
from brains.text import scrub_written
from memory.documents import converter
from memory.documents.formats import HTML, PDF, RTF, Style, media_type_of, style_of
from recollect_client._decoding import NOT_TEXT, decode_text
from recollect_client._file_kinds import LARGEST_FILE, TOO_LARGE

LARGEST_EXPANSION = 100 * 1024 * 1024
_MOST_CHARACTERS = LARGEST_FILE
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "It is encrypted. Save a copy without its password."
_DAMAGED = "It is damaged, or not the kind of file that its name says. Save it anew."


class Unreadable(Invalid):
    code = "unreadable"


class TooSlow(Unreadable):
    """Unlike the other causes, it may only mean that the server was busy."""


class Page(NamedTuple):
    text: str
    number: int | None = None


class Extracted(NamedTuple):
    pages: list[Page]
    style: Style
    keeps_lines: bool


def extract(filename: str, data: bytes) -> Extracted:
    if len(data) > LARGEST_FILE:
        raise TooLarge(TOO_LARGE)
    if not data:
        raise Unreadable("It is empty.")
    media_type = media_type_of(filename, data)
    if media_type is None:
        return Extracted([Page(_as_text(data))], style_of(filename), keeps_lines=True)
    if media_type == HTML:
        # Now, because converting drops a <private> tag and keeps its text.
        data = scrub_written(_as_text(data)).encode()
    elif media_type not in (PDF, RTF):
        _check_archive(data)
    return Extracted(_convert(data, media_type), Style.PROSE, keeps_lines=False)


def _as_text(data: bytes) -> str:
    if data.startswith(_COMPOUND_FILE):
        raise Unreadable("It is in an old Office format. Save it as DOCX, XLSX or PPTX.")
    if data.startswith((_ZIP, b"\x1f\x8b")):
        raise Unreadable("It is an archive. Unpack it, and import its files.")
    if (text := decode_text(data)) is None:
        raise Unreadable(NOT_TEXT)
    return text


def _check_archive(data: bytes) -> None:
    """Office formats are zip files. One that lies about its size meets the memory cap."""
    if data.startswith(_COMPOUND_FILE):
        is_encrypted = "Encrypt".encode("utf-16-le") in data
        raise Unreadable(
            _ENCRYPTED if is_encrypted else "It is encrypted, or in an old format. Save it anew."
        )
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > LARGEST_EXPANSION:
                raise TooLarge(f"It expands to more than {LARGEST_EXPANSION >> 20} MiB. Split it.")
            if any(member.flag_bits & 1 for member in members) or _declares_encryption(archive):
                raise Unreadable(_ENCRYPTED)
    except (Invalid, TooLarge):
        raise
    except Exception:  # zipfile and each decompressor raise their own kinds.
        raise Unreadable(_DAMAGED) from None


def _declares_encryption(archive: zipfile.ZipFile) -> bool:
    if "META-INF/manifest.xml" not in archive.namelist():
        return False
    with archive.open("META-INF/manifest.xml") as manifest:
        return b"encryption-data" in manifest.read(1_000_000)


def _convert(data: bytes, media_type: str) -> list[Page]:
    try:
        pages = [Page(*page) for page in converter.convert(data, media_type)]
    except converter.Exceeded as limit:
        refusal = TooSlow if isinstance(limit, converter.TimedOut) else Unreadable
        raise refusal(f"Reading it takes more than {limit}. Split it.") from None
    except converter.Failed:
        is_encrypted = media_type == PDF and b"/Encrypt" in data
        raise Unreadable(_ENCRYPTED if is_encrypted else _DAMAGED) from None
    if sum(len(page.text) for page in pages) > _MOST_CHARACTERS:
        raise TooLarge(f"Its text is longer than {_MOST_CHARACTERS >> 20} MiB. Split it.")
    if not any(page.text.strip() for page in pages):
        raise Unreadable(
            "It has no text layer, as when it is scanned. Run OCR on it first."
            if media_type == PDF
            else "It holds no text."
        )
    return pages
