"""Admonitions, tabs and folds, as documentation tools write them, become callouts and sections."""

import re
from textwrap import dedent
from typing import NamedTuple

from memory.wiki.importing.scanning import margin_of

_DEEPEST = 10
# MkDocs indents what these hold.
_INDENTED = re.compile(
    r'(?:(?P<mark>!!!|\?\?\?\+?) *(?P<kind>[\w-]++)[\w -]*+|===[!+]*) *(?:["\'](?P<title>.*)["\'])?'
)
_FOLDS = {"???": "-", "???+": "+"}
_LIST_ITEM = re.compile(r"\s*(?:[-*+]|[0-9]+[.)])\s")
# Each opening, and the line that closes it.
_FENCED = [
    (re.compile(opening), closing)
    for opening, closing in (
        # Docusaurus, VitePress and MyST
        (r"(?P<mark>:{3,}) ?\{?(?P<kind>[\w-]+)\}?(?:[ \[](?P<title>.*?)\]?)?", "{mark}"),
        # PyMdown's blocks
        (r"(?P<mark>/{3,}) ?(?P<kind>[\w-]+)(?: *\| *(?P<title>.*))?", "{mark}"),
        # GitBook
        (r'\{% hint style="(?P<kind>\w+)" %\}', "{{% endhint %}}"),
        (r'\{% (?P<kind>tab) title="(?P<title>[^"]*)" %\}', "{{% endtab %}}"),
        # HTML, Notion's callouts, and MDX's usual components
        (
            r"<(?P<kind>details|aside|Note|Tip|Info|Warning|Danger|Callout|Aside|Admonition"
            r"|Accordion|Tabs|TabItem|Tab|Steps|Step|Card)(?P<attributes>\s[^<>]*)?(?<!/)>"
            r"(?:\s*<summary>(?P<title>.*)</summary>)?",
            "</{kind}>",
        ),
    )
]
_SUMMARY = re.compile(r"\s*<summary[^<>]*>(.*?)</summary>", re.DOTALL)
_SECTIONS = frozenset({"tab", "tabs", "tabitem", "steps", "step", "card", "code-group", "html"})
_FOLDED = frozenset({"details", "accordion"})
_PLAIN = frozenset({"aside", "callout", "admonition", *_FOLDED})


class _Block(NamedTuple):
    margin: str
    kind: str
    title: str
    fold: str = ""


class _Open(NamedTuple):
    block: _Block
    closing: str
    start: int


def convert_blocks(text: str) -> str:
    """Convert a text whose fenced code is hidden."""
    return "\n".join(_convert_fenced(_convert_indented(text.split("\n"), _DEEPEST)))


def _convert_indented(lines: list[str], depth: int) -> list[str]:
    converted: list[str] = []
    index, in_list = 0, False
    while index < len(lines):
        line, margin = lines[index], margin_of(lines[index])
        index += 1
        if line.strip() and not margin:
            in_list = bool(_LIST_ITEM.match(line))
        found = _INDENTED.fullmatch(" ".join(line.split()))
        is_code = len(margin) >= 4 and not in_list
        if not (found and depth and (found["kind"] or found["title"])) or is_code:
            converted.append(line)
            continue
        start = index
        while index < len(lines) and _is_inside(lines[index], margin):
            index += 1
        body = _convert_indented(_dedented(lines[start:index]), depth - 1)
        fold = _FOLDS.get(found["mark"], "")
        converted += _written(
            _Block(margin, found["kind"] or "tab", found["title"] or "", fold), body
        )
    return converted


def _convert_fenced(lines: list[str]) -> list[str]:
    """Convert each block when its closing line comes. One that never closes stays as it is."""
    converted: list[str] = []
    opened: list[_Open] = []
    for line in lines:
        if opened and line.strip() == opened[-1].closing:
            block, _, start = opened.pop()
            converted[start:] = _written(block, _dedented(converted[start + 1 :]))
            continue
        if len(opened) < _DEEPEST and (opening := _opening_in(line)):
            opened.append(_Open(*opening, len(converted)))
        converted.append(line)
    return converted


def _opening_in(line: str) -> tuple[_Block, str] | None:
    for pattern, closing in _FENCED:
        if found := pattern.fullmatch(line.strip()):
            parts = found.groupdict("")
            given = dict(re.findall(r'\b(\w+)="([^"]*)"', parts.get("attributes", "")))
            kind = parts["kind"].lower()
            title = parts.get("title") or given.get("title") or given.get("label", "")
            fold = "-" if kind in _FOLDED else ""
            if kind in _PLAIN:
                kind = re.sub(r"\W", "", given.get("type", "")) or "note"
            return _Block(margin_of(line), kind, title, fold), closing.format(**parts)
    return None


def _written(block: _Block, body: list[str]) -> list[str]:
    text, title = "\n".join(body), block.title
    if block.fold and (summary := _SUMMARY.match(text)):
        text, title = dedent(text[summary.end() :]), " ".join(summary[1].split())
    body = re.sub(r"(?<![\x00\n])\n{3,}", "\n\n", text).strip("\n").split("\n")
    if block.kind in _SECTIONS:
        lines = [f"**{title}**", "", *body] if title and block.kind != "html" else body
    else:
        head = f"[!{block.kind.lower()}]{block.fold} {title}"
        lines = [f"> {line}".rstrip() for line in ([head, "", *body] if any(body) else [head])]
    return ["", *(block.margin + line if line else "" for line in lines), ""]


def _is_inside(line: str, margin: str) -> bool:
    return not line.strip() or len(margin_of(line).expandtabs(4)) > len(margin.expandtabs(4))


def _dedented(lines: list[str]) -> list[str]:
    return dedent("\n".join(lines)).split("\n")
