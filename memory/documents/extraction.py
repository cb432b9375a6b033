"""A file's text, or the reason why it has none.

Runs an extraction library in a process of its own, which is ended at a time or memory cap.

What a file's name and first bytes say about its content.
"""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

import psutil

from brains.core.errors import Invalid, TooLarge
from brains.core.schemas import scrub_written
from recollect_client._shared.file_kinds import (
    LARGEST_FILE,
    TOO_LARGE,
    extension_of,
    is_prose,
    role_of,
)
from recollect_client._shared.text import NOT_TEXT, decode_text, detect_encoding

LARGEST_EXPANSION = 100 * 1024 * 1024
_MOST_CHARACTERS = LARGEST_FILE
_ZIPPED = ("docx", "pptx", "workbook", "odt", "odp", "epub")
_LFS_POINTER = b"version https://git-lfs"
# An escaped backslash is matched too, so that the u after it is not taken for an escape.
_JSON_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_ENCRYPTED = "It is encrypted. Save a copy without its password."
_DAMAGED = "It is damaged, or not the kind of file that its name says. Save it anew."

SECONDS = 60
MEMORY_BYTES = 1024 * 1024 * 1024
_POLL_SECONDS = 0.02
# So that the cap on one process also bounds their sum.
_running = threading.BoundedSemaphore(2)

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_READERS = {
    **{name: name for name in ("pdf", "docx", "pptx", "odt", "odp", "epub", "eml", "ipynb")},
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "workbook"),
    "docm": "docx",
}


class Unreadable(Invalid):
    code = "unreadable"


class TooSlow(Unreadable):
    """Unlike the other causes, it may only mean that the server was busy."""


class Page(NamedTuple):
    text: str
    number: int | None = None


class Style(Enum):
    PROSE = auto()
    CODE = auto()
    TABLE = auto()
    SETTINGS = auto()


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
        texts, warnings = convert(data, reader)
    except Exceeded as limit:
        refusal = TooSlow if isinstance(limit, TimedOut) else Unreadable
        raise refusal(f"Reading it takes more than {limit}. Split it.") from None
    except Failed:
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


class Failed(Exception):
    pass


class Exceeded(Exception):
    pass


class TimedOut(Exceeded):
    pass


def convert(data: bytes, reader: str) -> tuple[list[tuple[str, int | None]], list[str]]:
    """Return each page's Markdown, with its number where the format has pages, and warnings."""
    with _running, tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answer:
        given.write(data)
        given.seek(0)
        process = psutil.Popen(
            [sys.executable, "-P", "-m", "memory.documents.conversion", reader, str(SECONDS)],
            stdin=given,
            stdout=answer,
            stderr=subprocess.DEVNULL,
            # It parses strangers' files, so it gets none of the server's secrets.
            env={name: os.environ[name] for name in ("PYTHONPATH", "TMPDIR") if name in os.environ},
        )
        try:
            if _watch(process) != 0:
                raise Failed
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
        answer.seek(0)
        pages, warnings = json.load(answer)
        return [(text, number) for text, number in pages], warnings


def _watch(process: psutil.Popen) -> int:
    deadline = time.monotonic() + SECONDS
    while (status := process.poll()) is None:
        if time.monotonic() > deadline:
            raise TimedOut(f"{SECONDS} seconds")
        with suppress(psutil.Error):
            if process.memory_info().rss > MEMORY_BYTES:
                raise Exceeded(f"{MEMORY_BYTES >> 20} MiB of memory")
        time.sleep(_POLL_SECONDS)
    return int(status)


def reader_for(filename: str, data: bytes) -> str | None:
    """Name the converter's reader, or None for plain text. RTF often has a Word file's name."""
    if data.startswith(b"%PDF-"):
        return "pdf"
    if data.startswith(rb"{\rtf"):
        return "rtf"
    if extension_of(filename) == "xls" and not data.startswith((ZIP, COMPOUND_FILE)):
        # Many programs export a table of HTML, or of tabs, under this name.
        return "html" if b"<table" in data[:20_000].lower() else None
    return _READERS.get(extension_of(filename))


def style_of(filename: str) -> Style:
    if extension_of(filename) in ("csv", "tsv"):
        return Style.TABLE
    if role_of(filename):
        return Style.SETTINGS
    return Style.PROSE if is_prose(filename) else Style.CODE
