"""The Markdown of MkDocs, Docusaurus, GitHub, Obsidian and Notion, as the wiki's own."""

import re
from typing import NamedTuple

import yaml

from brains.core.yaml_safety import BAD_YAML
from memory.wiki import markup
from memory.wiki.importing.blocks import convert_blocks
from memory.wiki.importing.documents import Document, Format, Notes
from memory.wiki.importing.scanning import FRONT_MATTER, Masks
from memory.wiki.importing.tags import convert_tags

_LONGEST_FRONT_MATTER = 4000
_TITLE_WITHIN = 2000
# The first heading or fence of a text. Only a heading of the first level has a `title`.
_FIRST_HEADING = re.compile(
    r"(?m)^(?:# +(?P<title>.+)|(?P<underlined>\w.*)\n=+[ \t]*$|#{2,6} |[ \t]*(?:```|~~~))"
)
_HIDING = re.compile(r"(?i)<private|(?<!\\)<!--")
_DECORATION = re.compile(r"</?(?:a|img|span|small|abbr|code)\b[^<>]*>|!\[[^\[\]]*\]\([^()]*\)")
_HEADING = re.compile(r" {0,3}#{1,6} +(.+)")
_OWN_ID = re.compile(r"\\?\{:? *#([^\s{}]++)[^{}\n]*+\}[ \t]*$")
_ANCHOR = re.compile(r"""<(?:a|span|div|h[1-6])\s[^<>]*?\b(?:id|name)=["']([^"'<>]+)""")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->|\{/\*(?:(?!\{/\*).)*?\*/\}", re.DOTALL)
_FOR_A_TOOL = re.compile(r"(?i)\W*(?:prettier|markdownlint|vale|cspell|toc|truncate|more)\b.{0,60}")
_LINK_IN_HEADING = re.compile(
    r"(?<![!\]])\[([^\[\]]++)\](?:\((?!https?:)([^()]*+)\)|\[([^\[\]]++)\])"
)
_OBSIDIAN_COMMENT = re.compile(r"%%.*?%%", re.DOTALL)
_OBSIDIAN_BLOCK_ID = re.compile(r"(?m)(?:^| )\^[A-Za-z0-9-]+$")
_OBSIDIAN_HIGHLIGHT = re.compile(r"(?<![=\w])==([^\s=](?:[^=\n]*[^\s=])?)==")
_MDX_IMPORT = re.compile(r"""(?m)^import\s(?:[^;'"]{0,500}\sfrom\s*)?['"][^'"\n]+['"];?[ \t]*$""")
_MDX_EXPORT = re.compile(r"(?m)^export (?:const|let|function|default) .*(?:\n.+)*")
_MDX_OWN_ID = re.compile(r"\{/\* (#[\w-]+) \*/\}")
_LINK_ATTRIBUTES = re.compile(r"(?<=[)\]])\{:? *(?:[.#]\w|\w+=)[^{}\n]*\}")
_GENERATED = re.compile(r"(?m)^[ \t>]*((?:--8<--|\{[*!%]|\{\{[<%#]|::: ?\w+\.\w).*)")
# Runs of blank lines, except inside hidden code.
_BLANK_LINES = re.compile(r"(?<![\x00\s])\n{3,}|(?<=\x00)\n{3,}+(?![ \t]*\x00)")


class Body(NamedTuple):
    """A page's text before its links are rewritten. Its code is hidden."""

    text: str
    masks: Masks
    # Ids that the author gave, each with the heading of its section.
    anchors: dict[str, str]


def fields_of(source: str) -> dict[str, object]:
    """Return the fields of the front matter. Bad YAML has none."""
    found = FRONT_MATTER.match(source[:_LONGEST_FRONT_MATTER])
    try:
        fields = yaml.load(found[1], yaml.BaseLoader) if found else None
    except BAD_YAML:
        return {}
    return fields if isinstance(fields, dict) else {}


def split_title(text: str, *, is_own: bool = False) -> tuple[str, str]:
    """Return the words of the heading that opens a text, if any, and the text without it."""
    found = _FIRST_HEADING.search(text[:_TITLE_WITHIN])
    heading = found and (found["title"] or found["underlined"])
    if not found or not heading or _HIDING.search(text[: found.end()].rpartition("-->")[2]):
        return "", text
    if not is_own:
        heading = _OWN_ID.sub("", _DECORATION.sub("", heading))
    return words_of(heading), text[: found.start()] + text[found.end() :].lstrip("\n")


def words_of(heading: str) -> str:
    """Return a heading without its markup."""
    return "".join(each.text for each in markup.headings_in(f"# {heading}"))


def convert_dialect(document: Document, text: str, notes: Notes) -> Body:
    masks = Masks()
    if document.format in (Format.EXPORT, Format.CONFLUENCE, Format.NOTION_DATABASE):
        return Body(masks.hide_code(text), masks, {})
    is_mdx = document.path.lower().endswith(".mdx")
    text = masks.hide_spans(masks.hide_indented(convert_blocks(masks.hide_fences(text))))
    text = _without_comments(_MDX_OWN_ID.sub(r"{\1}", text), _COMMENT, notes)
    if document.format is Format.OBSIDIAN:
        text = _without_comments(text, _OBSIDIAN_COMMENT, notes)
        text = _OBSIDIAN_HIGHLIGHT.sub(r"**\1**", _OBSIDIAN_BLOCK_ID.sub("", text))
    if is_mdx or "'@theme/" in text:
        text, exports = _MDX_EXPORT.subn("", _MDX_IMPORT.sub("", text))
        if exports:
            notes.add("The JavaScript that it exports was left out.")
    text, anchors = _take_anchors(text)
    text = _LINK_ATTRIBUTES.sub("", convert_tags(text, masks, notes, is_mdx=is_mdx))
    text = _move_links_out_of_headings(text)
    if generated := _GENERATED.findall(text):
        notes.add(
            f"Lines that the site's generator fills in stay as written ({len(generated)}), "
            f"such as {masks.restore(generated[0])}"
        )
    anchors = {name: words_of(masks.restore(heading)) for name, heading in anchors.items()}
    return Body(_BLANK_LINES.sub("\n\n", text), masks, anchors)


def _without_comments(text: str, comment: re.Pattern[str], notes: Notes) -> str:
    """Remove comments. Their authors hid them, and the wiki would show them."""
    if not all(map(_FOR_A_TOOL.fullmatch, comment.findall(text))):
        notes.add("Its hidden comments were left out.")
    return comment.sub("", text)


def _move_links_out_of_headings(text: str) -> str:
    """Put a heading's links below it, so that rewriting them cannot change the heading's id."""
    defined = set(re.findall(r"(?m)^ {0,3}\[([^\[\]\n]+)\]:", text.casefold()))
    moved: list[str] = []

    def take(link: re.Match[str]) -> str:
        if link[3] and link[3].casefold() not in defined:
            return link[0]
        if not (link[2] or "").startswith("#"):
            moved.append(link[0])
        return link[1]

    lines = []
    for line in text.split("\n"):
        lines.append(_LINK_IN_HEADING.sub(take, line) if _HEADING.match(line) else line)
        lines += ["", ", ".join(moved), ""] if moved else []
        moved.clear()
    return "\n".join(lines)


def _take_anchors(text: str) -> tuple[str, dict[str, str]]:
    """Find `{#id}` and `<a id>`. One that stands alone just before a heading belongs to that."""
    anchors: dict[str, str] = {}
    lines, heading, is_under_heading = [], "", False
    waiting: list[str] = []
    for line in text.split("\n"):
        names = _ANCHOR.findall(line)
        if is_heading := bool(_HEADING.match(line)):
            names += [*waiting, *_OWN_ID.findall(line)]
            line = _OWN_ID.sub("", line).rstrip()
            heading = re.sub(r"<[^<>]*>", "", line).strip("# ")
        anchors |= dict.fromkeys(names, heading)
        if re.sub(r"<[^<>]*>", "", line).strip():
            waiting = []
        elif not is_under_heading:
            waiting += names
        is_under_heading = is_heading
        lines.append(line)
    return "\n".join(lines), anchors
