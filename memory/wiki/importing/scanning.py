"""Find the code and the links in Markdown, so that links can change and all else stays as written.

markdown-it knows the lines of a block, but not where in them a link is. So links are found by
patterns, in a text whose code has been replaced by placeholders.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference, unescapeAll

FRONT_MATTER = re.compile(
    r"\A---[ \t]*\n(?=(?:[ \t]*(?:#.*)?\n)*+[^\n:]{1,100}:\s)((?s:.*?))\n---[ \t]*(?:\n|\Z)"
)

# No stored text holds a NUL, so nothing else can look like a placeholder.
_PLACEHOLDER = re.compile(r"\x00([0-9]+)\x00")
_FENCE = re.compile(r"([ \t>]*+(?:(?:[-*+]|[0-9]{1,9}[.)])[ \t]+)?)(`{3,}+(?!.*`)|~{3,}+)")
_CODE_SPAN = re.compile(r"(?<![`\\])(`++)(?:[^\n]|\n(?![ \t]*\n)){1,2000}?(?<!`)\1(?!`)")
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_TABLE_RULE = re.compile(r"(?m)^(?=.*\|)(?=.*-)[ \t>|:-]+$")

# What the copies of links' definitions may add up to.
_HIGHEST_EXPANSION, _SPARE_CHARACTERS = 4, 50_000

_TITLE = r"""(?P<title>\s+(?:"[^"]{0,500}"|'[^']{0,500}'))?"""
_DEFINITION = re.compile(
    r"(?m)^ {0,3}\[(?P<name>[^\^\[\]\n][^\[\]\n]{0,300})\]:[ \t]*\n?[ \t]*"
    rf"(?P<target><[^<>\n]*>|\S++){_TITLE}[ \t]*(?:\n|\Z)"
)
_LINK = re.compile(
    r"\\."
    r"|(?P<embed>!?)\[\[(?P<page>[^\[\]|\n]{1,1000}?)(?:\\?\|(?P<alias>[^\[\]\n]*+))?\]\](?!\()"
    r"|(?P<image>!?)\[(?P<label>(?:[^\[\]\\]|\\.|\[[^\[\]]*+\])*+)\]"
    r"(?:\(\s*+(?P<target><[^<>\n]*+>|(?:[^\s()\\]|\\.|\([^()\n]*+\)| (?![\s\"')]))*+)"
    rf"{_TITLE}\s*\)|\[(?P<reference>[^\[\]]*+)\])?"
)


class Masks:
    """Replaces code with placeholders, and puts it back."""

    def __init__(self) -> None:
        self._hidden: list[str] = []

    def hide(self, text: str) -> str:
        self._hidden.append(self.restore(text))
        return f"\x00{len(self._hidden) - 1}\x00"

    def restore(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._hidden[int(found[1])], text)

    def hide_code(self, text: str) -> str:
        return self.hide_spans(self.hide_indented(self.hide_fences(text)))

    def hide_fences(self, text: str) -> str:
        """Hide fenced code line by line, so that it can still be indented or quoted."""
        lines, fence, is_quoted = [], "", False
        for line in text.split("\n"):
            if is_quoted and not line.lstrip().startswith(">"):
                fence = ""
            if fence:
                bare = line.strip(" \t>")
                fence = "" if bare.startswith(fence) and not bare.strip(fence[0]) else fence
                lines.append(self._hide_line(line))
            elif opening := _FENCE.match(line):
                fence, is_quoted = opening[2], ">" in opening[1]
                lines.append(opening[1] + self.hide(line[opening.end(1) :]))
            else:
                lines.append(line)
        return "\n".join(lines)

    def hide_indented(self, text: str) -> str:
        lines = text.split("\n")
        for start, end in lines_of("code_block", text):
            lines[start:end] = map(self._hide_line, lines[start:end])
        return "\n".join(lines)

    def hide_spans(self, text: str) -> str:
        return _CODE_SPAN.sub(lambda span: self.hide(span[0]), text)

    def _hide_line(self, line: str) -> str:
        code = line.lstrip(" \t")
        return line.removesuffix(code) + self.hide(code) if code else line


def lines_of(kind: str, text: str) -> list[list[int]]:
    """Return where each block of a kind starts and ends, by markdown-it's name for the kind."""
    return [token.map for token in _BLOCKS.parse(text) if token.type == kind and token.map]


def margin_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter with its dashes, and the rest."""
    found = FRONT_MATTER.match(text)
    return (found[0].rstrip(), text[found.end() :]) if found else ("", text)


class Link(NamedTuple):
    target: str
    # As Markdown. A `[[link]]` may have none.
    label: str
    is_embed: bool
    is_wiki: bool
    in_table: bool
    # With its quotes, and the space before them.
    title: str = ""

    def as_markdown(self, address: str) -> str:
        label = self.label
        if self.is_wiki:
            label = re.sub(r"[\\*_<|~]", r"\\\g<0>", label or self.target)
        return f"{'!' * self.is_embed}[{label}]({address}{self.title})"

    def as_wiki(self, target: str, label: str) -> str:
        bar = "\\|" if self.in_table else "|"
        return f"{'!' * self.is_embed}[[{target}{bar + label if label else ''}]]"


def rewrite_links(text: str, masks: Masks, rewrite: Callable[[Link], str | None]) -> str:
    """Replace each link and image for which `rewrite` has a new spelling. Hide the code first.

    A link such as `[name]` gets a copy of its definition. Once the copies would far outgrow the
    text, further such links stay as they are written, and so do their definitions.
    """
    return _Rewriter(text, masks, rewrite).result()


class _Rewriter:
    def __init__(self, text: str, masks: Masks, rewrite: Callable[[Link], str | None]) -> None:
        self._masks, self._rewrite = masks, rewrite
        self._definitions: dict[str, re.Match[str]] = {}
        self._inlined: set[str] = set()
        self._still_needed: set[str] = set()
        for found in _DEFINITION.finditer(text):
            self._definitions.setdefault(self._name(found["name"]), found)
        self._sizes = {key: len(masks.restore(each[0])) for key, each in self._definitions.items()}
        self._room = _HIGHEST_EXPANSION * len(text) + _SPARE_CHARACTERS
        self._text = text

    def result(self) -> str:
        paragraphs = re.split(r"(\n[ \t]*\n)", self._text)
        text = "".join(self._within(each, bool(_TABLE_RULE.search(each))) for each in paragraphs)
        unused = self._inlined - self._still_needed
        return _DEFINITION.sub(lambda d: "" if self._name(d["name"]) in unused else d[0], text)

    def _within(self, text: str, in_table: bool) -> str:
        return _LINK.sub(lambda found: self._replace(found, in_table), text)

    def _replace(self, found: re.Match[str], in_table: bool) -> str:
        if found["page"]:
            page, alias = found["page"].strip(), (found["alias"] or "").strip()
            link = Link(self._masks.restore(page), alias, bool(found["embed"]), True, in_table)
            return self._rewrite(link) or found[0]
        if found["label"] is None:
            return found[0]
        # A label may hold an image.
        label = self._within(found["label"], in_table)
        before, after = found.start("label") - found.start(), found.end("label") - found.start()
        unchanged = found[0][:before] + label + found[0][after:]
        name = self._name(found["reference"] or found["label"])
        following = found.string[found.end() : found.end() + 1]
        is_inline = found["target"] is not None
        source = found if is_inline else self._definitions.get(name)
        if source is None or _DEFINITION.match(found.string, found.start()):
            return unchanged
        if not (is_inline or self._take_room_for(name)):
            return unchanged
        target = unescapeAll(self._masks.restore(source["target"]).strip("<>"))
        link = Link(target, label, bool(found["image"]), False, in_table, source["title"] or "")
        if not (written := self._rewrite(link)):
            return unchanged
        if not is_inline:
            self._inlined.add(name)
        # A parenthesis straight after a wiki link would make an ordinary link of it.
        return f"{written}\\" if following == "(" and written.endswith("]]") else written

    def _take_room_for(self, name: str) -> bool:
        """Count one more copy of a definition, and return whether it fits."""
        if self._sizes[name] > self._room:
            self._still_needed.add(name)
            return False
        self._room -= self._sizes[name]
        return True

    def _name(self, reference: str) -> str:
        return normalizeReference(self._masks.restore(reference))
