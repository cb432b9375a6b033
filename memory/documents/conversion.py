"""Convert a file on stdin to pages and warnings, as JSON on stdout. It runs as a subprocess.

Each format uses the library that loses least of it. A reader imports its library itself, so that
the process starts quickly.
"""

import io
import json
import posixpath
import re
import signal
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from typing import Any, NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from recollect_client._shared.text import decode_text

_OPEN_DOCUMENT = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"
# Emphasis is dropped, and escapes undone, or a quote would not match the document.
_MARKUP = re.compile(r"\\([#*_|~`-])|[*_]+")
_UNCALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


class Converted(NamedTuple):
    pages: list[tuple[str, int | None]]
    warnings: Sequence[str] = ()


def _pdf(data: bytes) -> Converted:
    from pypdf import PdfReader

    def text_of(page: Any) -> str:
        notes = (note.get_object() for note in page.annotations or ())
        typed = (note.get("/Contents") or note.get("/V") for note in notes)
        return "\n".join([page.extract_text(), *(t for t in typed if isinstance(t, str))])

    pages = PdfReader(io.BytesIO(data)).pages
    return Converted([(text_of(page), number) for number, page in enumerate(pages, 1)])


def _rich_text(data: bytes) -> Converted:
    from striprtf.striprtf import rtf_to_text

    return _one_page(rtf_to_text(data.decode("latin-1"), errors="replace"))  # type: ignore[no-untyped-call]


def _html(data: bytes) -> Converted:
    return _one_page(_as_markdown(data.decode()))


def _word(data: bytes) -> Converted:
    import mammoth

    style = "comment-reference => sup\np[style-name='Title'] => h1:fresh"
    body = mammoth.convert_to_html(io.BytesIO(data), style_map=style, convert_image=lambda _: [])
    lost = (m.message.rpartition("}")[2] for m in body.messages if "element was" in m.message)
    extras = _text_of_parts(data, r"word/(?:header|footer|diagrams/data)\d*\.xml")
    # Its links to footnotes and comments lead nowhere once they are text.
    html = re.sub(r'<a href="#[^"]*"[^>]*>(?:↑|([^<]*))</a>', r"\1", body.value)
    warnings = ["Its equations were left out."] if any("oMath" in name for name in lost) else []
    return _one_page(_as_markdown(html), extras, warnings=warnings)


def _slides(data: bytes) -> Converted:
    from pptx import Presentation

    pages: list[tuple[str, int | None]] = []
    for number, slide in enumerate(Presentation(io.BytesIO(data)).slides, 1):
        title = slide.shapes.title
        parts = [f"## {title.text}"] if title is not None and title.text else []
        parts += _shape_texts(shape for shape in slide.shapes if shape != title)
        if slide.has_notes_slide and (notes := slide.notes_slide.notes_text_frame) and notes.text:
            parts.append(f"Notes: {notes.text}")
        for link in slide.part.rels.values():
            if link.reltype.endswith(("/comments", "/diagramData")):
                parts.append(_xml_text(link.target_part.blob))
        pages.append(("\n\n".join(filter(None, parts)).replace("\v", "\n"), number))
    return Converted(pages)


def _shape_texts(shapes: Iterable[Any]) -> Iterator[str]:
    for shape in shapes:
        if hasattr(shape, "shapes"):
            yield from _shape_texts(shape.shapes)
        elif shape.has_text_frame:
            yield shape.text_frame.text
        elif getattr(shape, "has_table", False):
            yield _table([cell.text for cell in row.cells] for row in shape.table.rows)
        elif getattr(shape, "has_chart", False):
            yield _xml_text(shape.chart.part.blob)


def _workbook(data: bytes) -> Converted:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.15g}"
        is_a_day = isinstance(value, datetime) and value.time() == time()
        return str(value)[:10] if is_a_day else str(value)

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    # Whoever shares the file may not know that they are there.
    hidden = [s.name for s in book.sheets_metadata if s.visible != SheetVisibleEnum.Visible]
    names = (name for name in book.sheet_names if name not in hidden)
    sheets = ((name, book.get_sheet_by_name(name).to_python()) for name in names)
    tables = [(name, _table(map(shown, row) for row in rows)) for name, rows in sheets]
    notes = _text_of_parts(data, r"xl/(?:comments/?\w*|drawings/drawing\d+)\.xml")
    warnings = [f"Its hidden sheets were left out: {', '.join(hidden[:20])}."] if hidden else []
    if any(map(_UNCALCULATED.search, _zip_members(data, r"xl/worksheets/\w+\.xml"))):
        warnings.append("Some formulas have no value yet. Open it in a spreadsheet, and save it.")
    sections = (f"## {name}\n\n{table}" for name, table in tables if table)
    return _one_page(*sections, notes, warnings=warnings)


def _open_text(data: bytes) -> Converted:
    from odfdo import Document

    document: Any = Document(io.BytesIO(data))
    comments = [f"Comment: {note.note_body}" for note in document.body.get_annotations()]
    text = _MARKUP.sub(r"\1", document.to_markdown())
    # It pads every cell of a table to the width of the longest.
    text = re.sub(r"(?<=[ -])(?: +|-{3,})(?=\|)", "", text)
    return _one_page(text, *comments, _text_of_parts(data, r"styles\.xml"))


def _open_slides(data: bytes) -> Converted:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        content = ElementTree.fromstring(archive.read("content.xml"))
    for name in ("s", "tab", "line-break"):
        for gap in content.iter(_OPEN_DOCUMENT % ("text", name)):
            gap.text = " "
    slides = content.iter(_OPEN_DOCUMENT % ("drawing", "page"))
    return Converted([(_element_text(slide), number) for number, slide in enumerate(slides, 1)])


def _epub(data: bytes) -> Converted:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        container = ElementTree.fromstring(archive.read("META-INF/container.xml"))
        path = next(container.iterfind(".//{*}rootfile")).attrib["full-path"]
        package = ElementTree.fromstring(archive.read(path))
        files = {item.get("id"): item.attrib["href"] for item in package.iterfind(".//{*}item")}
        chapters = (files[each.get("idref")] for each in package.iterfind(".//{*}itemref"))
        names = (posixpath.normpath(f"{path}/../{unquote(name)}") for name in chapters)
        pages = [decode_text(archive.read(name)) or "" for name in names]
    return _one_page(*(_as_markdown(re.sub(r"\A<\?xml[^>]*>", "", page)) for page in pages))


def _email(data: bytes) -> Converted:
    import email.policy

    message = email.message_from_bytes(data, policy=email.policy.default)
    names = ("Subject", "From", "To", "Cc", "Date")
    headers = "\n".join(f"{name}: {message[name]}" for name in names if message[name])
    body = message.get_body(("plain", "html"))
    text = "" if body is None else body.get_content()
    if body is not None and body.get_content_subtype() == "html":
        text = _as_markdown(text)
    attached = [p.get_filename() or p.get_content_type() for p in message.iter_attachments()]
    warning = f"Its attachments were left out: {', '.join(attached[:20])}. Import them apart."
    return _one_page(headers, text, warnings=[warning] if attached else [])


def _notebook(data: bytes) -> Converted:
    parts = []
    for cell in json.loads(data)["cells"]:
        source = re.sub(r"data:[\w/+-]+;base64,[\w+/=]+", "", "".join(cell["source"]))
        parts.append(f"```\n{source}\n```" if cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", ()):
            text = output.get("text") or output.get("data", {}).get("text/plain")
            if shown := "".join(text or output.get("evalue", "")).rstrip():
                parts.append(f"```\n{shown}\n```")
    return _one_page(*parts)


def _one_page(*parts: str, warnings: Sequence[str] = ()) -> Converted:
    return Converted([("\n\n".join(filter(None, parts)), None)], warnings)


def _as_markdown(html: str) -> str:
    from markdownify import markdownify

    # As text, so that a private span is still removed once the markup is gone.
    html = re.sub(r"(?i)<(/?private)>", r"&lt;\1&gt;", html)
    # A picture's data would otherwise become passages of base64.
    html = re.sub(r"""(?<=src=["'])data:[^"']*""", "", html)
    return markdownify(
        html,
        heading_style="ATX",
        strip=["b", "strong", "i", "em"],
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        bullets="-",
    ).strip()


def _table(rows: Iterable[Iterable[str]]) -> str:
    cells = [[" ".join(cell.split()) for cell in row] for row in rows]
    lines = [f"| {' | '.join(row)} |" for row in cells if any(row)]
    return "\n".join([lines[0], "| --- " * len(cells[0]) + "|", *lines[1:]]) if lines else ""


def _text_of_parts(data: bytes, names: str) -> str:
    """Return the text of headers, comments and diagrams, which the libraries pass over."""
    return "\n\n".join(dict.fromkeys(filter(None, map(_xml_text, _zip_members(data, names)))))


def _zip_members(data: bytes, names: str) -> Iterator[bytes]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            yield from (archive.read(n) for n in archive.namelist() if re.fullmatch(names, n))


def _xml_text(xml: bytes) -> str:
    return _element_text(ElementTree.fromstring(xml))


def _element_text(root: ElementTree.Element) -> str:
    blocks = (n for n in root.iter() if n.tag.rpartition("}")[2] in ("p", "h", "text", "v"))
    return "\n".join(filter(str.strip, ("".join(block.itertext()) for block in blocks)))


_READERS: dict[str, Callable[[bytes], Converted]] = {
    "pdf": _pdf,
    "rtf": _rich_text,
    "html": _html,
    "docx": _word,
    "pptx": _slides,
    "workbook": _workbook,
    "odt": _open_text,
    "odp": _open_slides,
    "epub": _epub,
    "eml": _email,
    "ipynb": _notebook,
}

if __name__ == "__main__":
    # In case the server, which would end it, is killed first.
    signal.alarm(int(sys.argv[2]) + 5)
    json.dump(_READERS[sys.argv[1]](sys.stdin.buffer.read()), sys.stdout)
