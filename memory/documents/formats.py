"""What a file's name and first bytes say about its content."""

from enum import Enum, auto

from recollect_client._file_kinds import extension_of, is_prose
from recollect_client._project_files import role_of

_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."
PDF, RTF, HTML = "application/pdf", "application/rtf", "text/html"
_MEDIA_TYPES = {
    "pdf": PDF,
    "html": HTML,
    "htm": HTML,
    "xhtml": HTML,
    "docx": _OFFICE + "wordprocessingml.document",
    "xlsx": _OFFICE + "spreadsheetml.sheet",
    "pptx": _OFFICE + "presentationml.presentation",
    "odt": _OPEN_DOCUMENT + "text",
    "ods": _OPEN_DOCUMENT + "spreadsheet",
    "odp": _OPEN_DOCUMENT + "presentation",
}


class Style(Enum):
    PROSE = auto()
    CODE = auto()
    TABLE = auto()
    SETTINGS = auto()


def media_type_of(filename: str, data: bytes) -> str | None:
    """None for a file that needs no converting. RTF often goes by the name of a Word file."""
    if data.startswith(b"%PDF-"):
        return PDF
    return RTF if data.startswith(rb"{\rtf") else _MEDIA_TYPES.get(extension_of(filename))


def style_of(filename: str) -> Style:
    if extension_of(filename) in ("csv", "tsv"):
        return Style.TABLE
    if role_of(filename):
        return Style.SETTINGS
    return Style.PROSE if is_prose(filename) else Style.CODE
