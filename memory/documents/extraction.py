"""A file's text, or the reason why it has none."""

import io
import json
import re
import zipfile
from typing import NamedTuple

from brains.errors import Invalid, TooLarge
from brains.text import scrub_written
from memory.documents import converter
from memory.documents.formats import COMPOUND_FILE, ZIP, Style, reader_for, style_of
from recollect_client._decoding import NOT_TEXT, decode_text, detect_encoding
from recollect_client._file_kinds import LARGEST_FILE, TOO_LARGE, extension_of

LARGEST_EXPANSION = 100 * 1024 * 1024
_MOST_CHARACTERS = LARGEST_FILE
_ZIPPED = ("docx", "pptx", "workbook", "odt", "odp", "epub")
_LFS_POINTER = b"version https://git-lfs"
# An escaped backslash is matched too, so that the u after it is not taken for an escape.
_JSON_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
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
    warnings: tuple[str, ...] = ()


def extract(filename: str, data: bytes, encoding: str | None = None) -> Extracted:
    if len(data) > LARGEST_FILE:
        raise TooLarge(TOO_LARGE)
    if not data:
        raise Unreadable("It is empty.")
    if data.startswith(_LFS_POINTER):
        raise Unreadable("It is only a Git LFS pointer. Run `git lfs pull`, and import the file.")
    reader, notes = reader_for(filename, data), tuple[str, ...]()
    if reader in (None, "html", "ipynb"):
        text, notes = _decode(filename, data, encoding)
        if reader is None:
            return Extracted([Page(text)], style_of(filename), keeps_lines=True, warnings=notes)
        # Now, because markup can part a secret from its name.
        data = (scrub_written(text) if reader == "html" else text).encode()
    elif reader in _ZIPPED and not (extension_of(filename) == "xls" and data[:4] == COMPOUND_FILE):
        _check_archive(data)
    assert reader is not None
    pages, warnings = _convert(data, reader)
    return Extracted(pages, Style.PROSE, keeps_lines=False, warnings=(*notes, *warnings))


def _decode(filename: str, data: bytes, given: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the text, and what its sender should know of how it was read."""
    if data.startswith(COMPOUND_FILE):
        raise Unreadable(
            "It is an Outlook message. Save it as EML."
            if extension_of(filename) == "msg"
            else "It is in an old Office format. Save it as DOCX or PPTX."
        )
    if data.startswith((ZIP, b"\x1f\x8b")):
        raise Unreadable("It is an archive. Unpack it, and import its files.")
    if not (encoding := given or detect_encoding(data)):
        raise Unreadable(NOT_TEXT)
    text, notes = decode_text(data, encoding) or "", []
    if not given and not data.isascii() and not encoding.lower().startswith("utf-8"):
        notes.append(f"It was read as {encoding}. If that is wrong, name its encoding.")
    if given and (lost := text.count("\ufffd")):
        notes.append(f"Characters that are not {given}, and were replaced: {lost:,}.")
    if extension_of(filename) in ("json", "jsonl"):
        text = _JSON_ESCAPES.sub(_unescaped, text)
    return text, tuple(notes)


def _unescaped(escapes: re.Match[str]) -> str:
    return escapes[0] if escapes[0] == "\\\\" else str(json.loads(f'"{escapes[0]}"'))


def _check_archive(data: bytes) -> None:
    """Office formats are zip files. One that lies about its size meets the memory cap."""
    if data.startswith(COMPOUND_FILE):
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
    if "META-INF/rights.xml" in archive.namelist():
        return True  # An EPUB with copy protection.
    if "META-INF/manifest.xml" not in archive.namelist():
        return False
    with archive.open("META-INF/manifest.xml") as manifest:
        return b"encryption-data" in manifest.read(1_000_000)


def _convert(data: bytes, reader: str) -> tuple[list[Page], list[str]]:
    try:
        texts, warnings = converter.convert(data, reader)
    except converter.Exceeded as limit:
        refusal = TooSlow if isinstance(limit, converter.TimedOut) else Unreadable
        raise refusal(f"Reading it takes more than {limit}. Split it.") from None
    except converter.Failed:
        is_encrypted = reader == "pdf" and b"/Encrypt" in data
        raise Unreadable(_ENCRYPTED if is_encrypted else _DAMAGED) from None
    pages = [Page(*page) for page in texts]
    if sum(len(page.text) for page in pages) > _MOST_CHARACTERS:
        raise TooLarge(f"Its text is longer than {_MOST_CHARACTERS >> 20} MiB. Split it.")
    if not any(page.text.strip() for page in pages):
        raise Unreadable(
            "It has no text layer, as when it is scanned. Run OCR on it first."
            if reader == "pdf"
            else "It holds no text."
        )
    return pages, warnings
