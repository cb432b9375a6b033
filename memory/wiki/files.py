"""Prepare a file to be attached: its name, its type and its text. This needs no database."""

import re
import unicodedata
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from brains.core.errors import Invalid, TooLarge
from brains.core.schemas import scrub_written
from memory.documents.extraction import extract
from memory.documents.passages import read_document
from memory.models import Passage
from recollect_client._shared import file_kinds
from recollect_client._shared.read_guard import refusal_by_name
from recollect_client._shared.text import clean_text, decode_text, detect_encoding

LARGEST_ATTACHMENT = file_kinds.LARGEST_FILE
TOO_LARGE = f"It is larger than {LARGEST_ATTACHMENT >> 20} MiB. Shrink it, or link to it instead."
OTHER_TYPE, SVG = "application/octet-stream", "image/svg+xml"
# Indexing holds up the wiki's other writers, so a very long log is searchable only in part.
MOST_PASSAGES = 1000

_IMAGE_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/avif": rb".{4}ftypavi[fs]",
}
_SVG_START = re.compile(
    r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE svg[^\[>]*(?:\[.*?\])?>)*+<svg[\s>]", re.DOTALL
)
_SNIFFED_BYTES = 4096
# These would end a Markdown link, are refused by some systems, or can disguise an extension.
_UNFIT_IN_NAME = re.compile(r'[\x00-\x1f\x7f\u202a-\u202e\u2066-\u2069\[\]<>|#?%"*:^`]')
_RELATIVE_PATH = re.compile(r"(?![\w+.-]+:|/)[^?#]+")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_STEM_CHARACTERS, _SUFFIX_CHARACTERS = 150, 20
_HOLDS_SECRET = (
    "It seems to hold a secret or private text. Search leaves that out, but the file has it."
)


@dataclass(frozen=True)
class PreparedFile:
    name: str
    content: bytes
    media_type: str
    text: str
    passages: list[Passage]
    warnings: list[str]


def prepare_file(filename: str, content: bytes) -> PreparedFile:
    """Check and read a file. Converting may take a minute, so call this outside a transaction."""
    name = name_of(scrub_written(filename))
    if len(content) > LARGEST_ATTACHMENT:
        raise TooLarge(f"{name} cannot be attached. {TOO_LARGE}")
    if reason := refusal_by_name(filename) or ("" if content else "It is empty."):
        raise Invalid(f"{name} cannot be attached. {reason}")
    media_type = media_type_of(content)
    if media_type != OTHER_TYPE:
        text = _as_plain_text(content) if media_type == SVG else ""
        return PreparedFile(name, content, media_type, _storable(text), [], [])
    text, passages, warnings = _read(name, content)
    if scrub_written(text) != text:
        warnings.append(_HOLDS_SECRET)
    if len(passages) > MOST_PASSAGES:
        warnings.append(f"Only its first {MOST_PASSAGES:,} passages are searchable.")
    return PreparedFile(
        name, content, media_type, _storable(text), passages[:MOST_PASSAGES], warnings
    )


def name_of(filename: str) -> str:
    """Return a file's name without its folders, and without what a link could not hold."""
    last = unicodedata.normalize("NFC", filename).replace("\\", "/").rpartition("/")[2]
    path = PurePosixPath(_UNFIT_IN_NAME.sub("-", " ".join(last.split())).rstrip(". ") or "file")
    return path.stem[:_STEM_CHARACTERS] + path.suffix[:_SUFFIX_CHARACTERS]


def key_of(filename: str) -> str:
    """Return what a page's text and its attachments are matched by."""
    return name_of(filename).casefold()


def key_in_address(address: str) -> str:
    """Return the key of the file that a relative address names, or "" for any other address."""
    relative = _RELATIVE_PATH.match(address)
    return key_of(unquote(relative[0])) if relative else ""


def address_of(name: str) -> str:
    """Return a file's name as the address of a Markdown link."""
    return name if re.fullmatch(r"[\w.-]+", name) else f"<{name}>"


def media_type_of(content: bytes) -> str:
    """Tell an image's type from its first bytes. Any other file's type only downloads."""
    start = content[:_SNIFFED_BYTES]
    for media_type, signature in _IMAGE_SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return media_type
    encoding = "utf-16" if start[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return SVG if _SVG_START.match(start.decode(encoding, "replace")) else OTHER_TYPE


def _read(name: str, content: bytes) -> tuple[str, list[Passage], list[str]]:
    """Return all the text in a file, its passages and warnings. A file need not be readable."""
    text = None
    try:
        document = extract(name, content)
        text = "\n".join(page.text for page in document.pages)
        # Conversion drops some of a text file, such as the comments and attributes of HTML.
        text += "" if document.keeps_lines else f"\n{_as_plain_text(content)}"
        return text, *read_document(document)
    except (Invalid, TooLarge) as refusal:
        is_converted = file_kinds.extension_of(name) in file_kinds.CONVERTED
        is_document = is_converted or file_kinds.is_prose(name)
        warnings = [f"Its text is not searchable. {refusal.message}"] if is_document else []
        return text or _as_plain_text(content), [], warnings


def _as_plain_text(content: bytes) -> str:
    encoding = detect_encoding(content)
    return (decode_text(content, encoding) or "") if encoding else ""


def _storable(text: str) -> str:
    return clean_text(_CONTROL.sub(" ", text))
