"""Extract a file's text, or say why it has none.

Plain text is decoded here. Other formats are converted in a subprocess, which is killed at a time
or memory limit.
"""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import Enum, auto
from typing import NamedTuple

import psutil
from django.conf import settings

from brains.core.database import release_connection
from brains.core.errors import Invalid, TooLarge
from brains.core.schemas import scrub_written
from recollect_client._shared import file_kinds
from recollect_client._shared.files import file_lock
from recollect_client._shared.text import NOT_TEXT, decode_text, detect_encoding

_LARGEST_EXPANSION = 100 * 1024 * 1024
_ZIPPED = ("docx", "pptx", "workbook", "odt", "odp", "epub")
_LFS_POINTER = b"version https://git-lfs"
# An escaped backslash is matched too, so that the u after it is not taken for an escape.
_JSON_ESCAPES = re.compile(r"\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")
_ENCRYPTED = "It is encrypted. Save a copy without its password."
_DAMAGED = "It is damaged, or not the kind of file that its name says. Save it anew."
_OVER_LIMIT = "Reading it takes more than {}. Split it."

SECONDS = 60
MEMORY_BYTES = 1024 * 1024 * 1024
_POLL_SECONDS = 0.02
_AT_ONCE = 2  # On one machine, so that the cap on one process also bounds their sum.

_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_READERS = {
    **{name: name for name in ("pdf", "docx", "pptx", "odt", "odp", "epub", "eml", "ipynb")},
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "workbook"),
    "docm": "docx",
}


class Unreadable(Invalid):
    code = "unreadable"


class TooSlow(Unreadable):
    """Conversion timed out, which may only mean that the server was busy."""


class Page(NamedTuple):
    text: str
    number: int | None = None


class Style(Enum):
    """How a text is split into passages."""

    PROSE = auto()
    CODE = auto()
    TABLE = auto()
    SETTINGS = auto()


class Extracted(NamedTuple):
    pages: list[Page]
    style: Style
    keeps_lines: bool
    warnings: Sequence[str] = ()


def extract(filename: str, data: bytes, encoding: str | None = None) -> Extracted:
    """Return a file's text by page. Raise `Unreadable` or `TooLarge` with the cause otherwise."""
    if len(data) > file_kinds.LARGEST_FILE:
        raise TooLarge(file_kinds.TOO_LARGE)
    if not data:
        raise Unreadable("It is empty.")
    if data.startswith(_LFS_POINTER):
        raise Unreadable("It is only a Git LFS pointer. Run `git lfs pull`, and import the file.")
    reader, notes = _reader_for(filename, data), list[str]()
    if reader is None:
        text, notes = _decode(filename, data, encoding)
        return Extracted([Page(text)], _style_of(filename), keeps_lines=True, warnings=notes)
    is_old_excel = file_kinds.extension_of(filename) == "xls" and data[:4] == _COMPOUND_FILE
    if reader in ("html", "ipynb"):
        text, notes = _decode(filename, data, encoding)
        # HTML is scrubbed before conversion, which can part a secret from its name.
        data = (scrub_written(text) if reader == "html" else text).encode()
    elif reader in _ZIPPED and not is_old_excel:
        _check_archive(data)
    pages, warnings = _convert(data, reader)
    return Extracted(pages, Style.PROSE, keeps_lines=False, warnings=notes + warnings)


def _reader_for(filename: str, data: bytes) -> str | None:
    """Name the converter's reader, or None for plain text. RTF often has a Word file's name."""
    if data.startswith(b"%PDF-"):
        return "pdf"
    if data.startswith(rb"{\rtf"):
        return "rtf"
    if file_kinds.extension_of(filename) == "xls" and not data.startswith((_ZIP, _COMPOUND_FILE)):
        # Many programs export a table of HTML, or of tabs, under this name.
        return "html" if b"<table" in data[:20_000].lower() else None
    return _READERS.get(file_kinds.extension_of(filename))


def _style_of(filename: str) -> Style:
    if file_kinds.extension_of(filename) in ("csv", "tsv"):
        return Style.TABLE
    if file_kinds.role_of(filename):
        return Style.SETTINGS
    return Style.PROSE if file_kinds.is_prose(filename) else Style.CODE


def _decode(filename: str, data: bytes, given: str | None) -> tuple[str, list[str]]:
    """Decode a text file. Return its text, and warnings about the encoding."""
    if data.startswith(_COMPOUND_FILE):
        if file_kinds.extension_of(filename) == "msg":
            raise Unreadable("It is an Outlook message. Save it as EML.")
        raise Unreadable("It is in an old Office format. Save it as DOCX or PPTX.")
    if data.startswith((_ZIP, b"\x1f\x8b")):
        raise Unreadable("It is an archive. Unpack it, and import its files.")
    if not (encoding := given or detect_encoding(data)):
        raise Unreadable(NOT_TEXT)
    text, notes = decode_text(data, encoding) or "", []
    if not given and not data.isascii() and not encoding.lower().startswith("utf-8"):
        notes.append(f"It was read as {encoding}. If that is wrong, name its encoding.")
    if given and (lost := text.count("\ufffd")):
        notes.append(f"Characters that are not {given}, and were replaced: {lost:,}.")
    if file_kinds.extension_of(filename) in ("json", "jsonl"):
        text = _JSON_ESCAPES.sub(_unescaped, text)
    return text, notes


def _unescaped(escapes: re.Match[str]) -> str:
    return escapes[0] if escapes[0] == "\\\\" else str(json.loads(f'"{escapes[0]}"'))


def _check_archive(data: bytes) -> None:
    """Refuse a zipped format that is encrypted, damaged or too large once expanded.

    One that lies about its size is stopped later, by the memory limit.
    """
    if data.startswith(_COMPOUND_FILE):
        if "Encrypt".encode("utf-16-le") in data:
            raise Unreadable(_ENCRYPTED)
        raise Unreadable("It is encrypted, or in an old format. Save it anew.")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            if sum(member.file_size for member in members) > _LARGEST_EXPANSION:
                raise TooLarge(f"It expands to more than {_LARGEST_EXPANSION >> 20} MiB. Split it.")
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
    """Return each page's Markdown, and the converter's warnings."""
    if (answer := _run_converter(data, reader)) is None:
        is_encrypted = reader == "pdf" and b"/Encrypt" in data
        raise Unreadable(_ENCRYPTED if is_encrypted else _DAMAGED)
    texts, warnings = json.loads(answer)
    pages = [Page(*page) for page in texts]
    if sum(len(page.text) for page in pages) > file_kinds.LARGEST_FILE:
        raise TooLarge(f"Its text is longer than {file_kinds.LARGEST_FILE >> 20} MiB. Split it.")
    if not any(page.text.strip() for page in pages):
        scanned = "It has no text layer, as when it is scanned. Run OCR on it first."
        raise Unreadable(scanned if reader == "pdf" else "It holds no text.")
    return pages, warnings


@contextmanager
def _turn_to_convert() -> Iterator[None]:
    """Wait for one of the machine's places. The system frees the place of a process that dies."""
    release_connection()
    while True:
        for place in range(_AT_ONCE):
            path = settings.LOCKS_DIR / f"recollect-conversion-{place}.lock"
            with file_lock(path, blocking=False) as is_ours:
                if is_ours:
                    yield
                    return
        time.sleep(_POLL_SECONDS)


def _run_converter(data: bytes, reader: str) -> bytes | None:
    """Run `conversion` in a subprocess. Return its output, or None if it fails."""
    with _turn_to_convert(), tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as answer:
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
        deadline = time.monotonic() + SECONDS
        try:
            while (status := process.poll()) is None:
                if time.monotonic() > deadline:
                    raise TooSlow(_OVER_LIMIT.format(f"{SECONDS} seconds"))
                with suppress(psutil.Error):
                    if process.memory_info().rss > MEMORY_BYTES:
                        raise Unreadable(_OVER_LIMIT.format(f"{MEMORY_BYTES >> 20} MiB of memory"))
                time.sleep(_POLL_SECONDS)
        finally:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()
        answer.seek(0)
        return answer.read() if status == 0 else None
