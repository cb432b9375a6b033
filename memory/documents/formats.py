"""What a file's name and first bytes say about its content."""

from enum import Enum, auto

from recollect_client._file_kinds import extension_of, is_prose
from recollect_client._project_files import role_of

ZIP, COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_READERS = {
    **{name: name for name in ("pdf", "docx", "pptx", "odt", "odp", "epub", "eml", "ipynb")},
    **dict.fromkeys(("html", "htm", "xhtml"), "html"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods"), "workbook"),
    "docm": "docx",
}


class Style(Enum):
    PROSE = auto()
    CODE = auto()
    TABLE = auto()
    SETTINGS = auto()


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
