"""The converter's process: a file on stdin, and its pages as JSON on stdout."""

import html
import io
import json
import re
import signal
import sys
import zipfile
from xml.etree import ElementTree

import kreuzberg

Pages = list[tuple[str, int | None]]

_ESCAPED = re.compile(r"\\([!-/:-@\[-`{-~])")
_SLIDE = re.compile(r"<!-- PAGE \d+ -->")
_XML_ENTITY = re.compile(rb"&(amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);")
_TEXT_RUN = re.compile(rb"(?<=>)[^<]*&[^<]*(?=</w:t>)")
# Private-use characters, which stand for the two ends of an entity.
_OPENS, _CLOSES = "\uf8f0", "\uf8f1"
_OPEN_DOCUMENT = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"


def _pages(data: bytes, media_type: str) -> Pages:
    match media_type.rsplit(".", 2)[-2:]:
        case ["application/pdf"]:
            pages = _extract(data, media_type, "plain").pages or []
            return [(page["content"], page["page_number"]) for page in pages]
        case ["application/rtf"]:
            return [(_extract(data, media_type, "plain").content, None)]
        case ["text/html"]:
            return [(_extract(data, media_type, "markdown").content, None)]
        case ["wordprocessingml", _]:
            return [(_word(data, media_type), None)]
        case ["presentationml", _]:
            slides = _SLIDE.split(_markdown(data, media_type, has_slides=True))[1:]
            return [(text, number) for number, text in enumerate(slides, 1)]
        case ["opendocument", "presentation"]:
            return _open_slides(data)
    return [(_markdown(data, media_type), None)]


def _extract(
    data: bytes, media_type: str, output: str, *, has_slides: bool = False
) -> kreuzberg.ExtractionResult:
    config = kreuzberg.ExtractionConfig(  # type: ignore[call-arg]
        use_cache=False,
        disable_ocr=True,
        enable_quality_processing=False,
        output_format=output,
        pages=kreuzberg.PageConfig(extract_pages=True, insert_page_markers=has_slides),
    )
    return kreuzberg.extract_bytes_sync(data, media_type, config)


def _markdown(data: bytes, media_type: str, *, has_slides: bool = False) -> str:
    """For its headings and tables. With its escapes, a quote would not match the document."""
    return _ESCAPED.sub(
        r"\1", _extract(data, media_type, "markdown", has_slides=has_slides).content
    )


def _word(data: bytes, media_type: str) -> str:
    """The library drops XML entities from DOCX, so "R&D" would become "RD"."""
    disguise = f"{_OPENS}\\1{_CLOSES}".encode()
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as given, zipfile.ZipFile(copy, "w") as changed:
        for name in given.namelist():
            if name.endswith((".xml", ".rels")):
                xml = _TEXT_RUN.sub(lambda run: _XML_ENTITY.sub(disguise, run[0]), given.read(name))
                changed.writestr(name, xml)
    text = _markdown(copy.getvalue(), media_type)
    return re.sub(f"{_OPENS}(.*?){_CLOSES}", lambda entity: html.unescape(f"&{entity[1]};"), text)


def _open_slides(data: bytes) -> Pages:
    """The library does not read this one format."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    for name in ("s", "tab", "line-break"):
        for gap in content.iter(_OPEN_DOCUMENT % ("text", name)):
            gap.text = " "
    blocks = {_OPEN_DOCUMENT % ("text", name) for name in ("p", "h")}
    return [
        ("\n".join("".join(node.itertext()) for node in slide.iter() if node.tag in blocks), number)
        for number, slide in enumerate(content.iter(_OPEN_DOCUMENT % ("drawing", "page")), 1)
    ]


if __name__ == "__main__":
    # In case the server, which would end it, is killed first.
    signal.alarm(int(sys.argv[2]) + 5)
    json.dump(_pages(sys.stdin.buffer.read(), sys.argv[1]), sys.stdout)
