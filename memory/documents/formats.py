"""What a file's name says about its content."""

from enum import Enum, auto

from recollect_client._file_kinds import extension_of, is_prose

_OFFICE = "application/vnd.openxmlformats-officedocument."
_OPEN_DOCUMENT = "application/vnd.oasis.opendocument."
PDF, HTML = "application/pdf", "text/html"
MEDIA_TYPES = {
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


def style_of(filename: str) -> Style:
    if extension_of(filename) in ("csv", "tsv"):
        return Style.TABLE
    return Style.PROSE if is_prose(filename) else Style.CODE
