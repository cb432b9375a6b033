"""HTML as Markdown, since the wiki would show it as text."""

import html
import re
from typing import Any
from urllib.parse import quote

from bs4 import BeautifulSoup, Tag
from markdownify import MarkdownConverter

from memory.wiki.importing.documents import Notes
from memory.wiki.importing.scanning import Masks, lines_of, margin_of

_ATTRIBUTES = r"""(?P<attributes>\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?"""
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s"'{]+))""")
_TAG = re.compile(rf"(?<!\\)(?<!\]\()<(?P<closes>/?)(?P<name>[A-Za-z][\w.]*+){_ATTRIBUTES}/?>")
_MARKS = {"b": "**", "strong": "**", "i": "*", "em": "*", "del": "~~", "s": "~~"}
_LAYOUT = frozenset(
    """a abbr article aside audio big blockquote center dd details div dl dt figcaption figure font
    iframe ins mark nav ol p picture section small source span sub summary sup table tbody td th
    thead tr u ul video""".split()  # noqa: SIM905
)
_EMBEDS = frozenset({"iframe", "video", "audio", "source", "embed"})


def _element(names: str) -> re.Pattern[str]:
    """Match a whole element. The search ends at the next opening, which keeps it linear."""
    content = r"(?P<content>(?:(?!<(?P=name)[\s>]).)*?)"
    return re.compile(
        rf"(?<!\\)<(?P<name>{names}){_ATTRIBUTES}>{content}</(?P=name)\s*>", re.DOTALL
    )


_UNSHOWN, _WHOLE = _element("script|style|svg"), _element("table|pre")
_CODE, _ANCHOR, _HEADING = _element("code|kbd|tt"), _element("a"), _element("h[1-6]")


class _Converter(MarkdownConverter):
    def convert_img(self, el: Tag, text: str, parent_tags: Any) -> str:
        """Keep an image in a table or a heading too, where the library gives only its label."""
        return _image(str(el.get("alt", "")), str(el.get("src", "")))


def html_to_markdown(markup: str) -> str:
    """Convert HTML. A `pre` may name its language in `data-language`.

    Of HTML that is nested too deeply for the library, only the words are kept.
    """
    converter = _Converter(
        heading_style="ATX",
        bullets="-",
        table_infer_header=True,
        code_language_callback=lambda pre: pre.get("data-language", ""),
    )
    try:
        return converter.convert(markup).strip()
    except RecursionError:
        return BeautifulSoup(markup, "html.parser").get_text(" ", strip=True)


def convert_tags(text: str, masks: Masks, notes: Notes, *, is_mdx: bool) -> str:
    """Convert the HTML in Markdown whose code is hidden. Unknown tags, like `<name>`, stay."""

    def convert_whole(found: re.Match[str]) -> str:
        return f"\n{masks.hide_code(html_to_markdown(masks.restore(found[0])))}\n"

    def convert_code(found: re.Match[str]) -> str:
        code = html.unescape(masks.restore(_TAG.sub("", found["content"]))).strip("`")
        return masks.hide(f"`{code}`") if code else ""

    text, count = _UNSHOWN.subn("", text)
    if count:
        notes.add("Its scripts, styles or inline drawings were left out.")
    text = _WHOLE.sub(convert_whole, text)
    text = _CODE.sub(convert_code, _unindent_html(text))
    text = _HEADING.sub(_heading, _ANCHOR.sub(_link, text))
    return _TAG.sub(lambda tag: _single(tag, notes, is_mdx), text)


def _unindent_html(text: str) -> str:
    """Align each block of HTML with its first line. Without its tags, it would be code."""
    lines = text.split("\n")
    for start, end in lines_of("html_block", text):
        margin = margin_of(lines[start])
        if lines[start].lstrip().startswith("<"):
            lines[start:end] = [
                line if line.lstrip().startswith("\x00") else margin + line.lstrip()
                for line in lines[start:end]
            ]
    return "\n".join(lines)


def _link(found: re.Match[str]) -> str:
    address, label = _attributes_of(found).get("href"), " ".join(found["content"].split())
    return f"[{label}]({_address(address)})" if address and label else found["content"]


def _heading(found: re.Match[str]) -> str:
    return f"\n{'#' * int(found['name'][1])} {' '.join(found['content'].split())}\n"


def _single(tag: re.Match[str], notes: Notes, is_mdx: bool) -> str:
    name, given = tag["name"], _attributes_of(tag)
    if name.lower() == "img" and "src" in given:
        return _image(given.get("alt", ""), given["src"])
    if name in _EMBEDS and "src" in given:
        return f"[{given.get('title') or name.capitalize()}]({_address(given['src'])})"
    if name == "br":
        return "  " if tag.string.startswith("\n", tag.end()) else " "
    if name in ("li", "hr"):
        return "" if tag["closes"] else {"li": "- ", "hr": "***"}[name]
    if is_mdx and (name[0].isupper() or name == "img"):
        notes.add(f"The component <{name}> cannot run here. Only the text in it was kept.")
        return ""
    return _MARKS.get(name, "" if name in _LAYOUT else tag[0])


def _image(label: str, address: str) -> str:
    words = " ".join(re.sub(r"[\[\]|]", " ", label).split())
    return f"![{words}]({_address(address)})"


def _address(address: str) -> str:
    return quote(address.strip(), safe="%/:?#&=+,;@~!$*'")


def _attributes_of(tag: re.Match[str]) -> dict[str, str]:
    pairs = _ATTRIBUTE.findall(tag["attributes"] or "")
    return {name.lower(): html.unescape("".join(values)) for name, *values in pairs}
