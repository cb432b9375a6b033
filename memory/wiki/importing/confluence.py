"""Confluence's HTML export: one flat folder of pages, whose breadcrumbs give the tree."""

import re
from typing import NamedTuple
from urllib.parse import quote, unquote

from bs4 import BeautifulSoup, Tag

from memory.wiki.importing.documents import Notes
from memory.wiki.importing.tags import html_to_markdown

_ID_IN_NAME = re.compile(r"(?:^|[_/])([0-9]+)\.html$")
_ID_IN_ADDRESS = re.compile(r"/spaces/[^/]+/pages/([0-9]+)|viewpage\.action\?pageId=([0-9]+)")
_LONGEST_HEAD = 20_000
_CALLOUTS = {"information": "info", "note": "warning", "warning": "caution", "tip": "tip"}
# The wiki has its own table of contents, and the rest is decoration.
_FURNITURE = "script, style, .toc-macro, .aui-icon, .expand-control-icon, img[src^='images/icons']"
_LIVE_MACROS = ".plugin_pagetree, .recently-updated, .jira-table, .ap-container, form, iframe"


class Head(NamedTuple):
    title: str
    # The files of the pages above it, from the top.
    ancestors: list[str]


class Converted(NamedTuple):
    text: str
    # The export numbers its attachments. These are their names, by their address.
    names: dict[str, str]
    anchors: dict[str, str]


def id_in(address: str) -> str:
    """Return the id of the page that a file's path, or an address at Confluence, leads to."""
    if found := _ID_IN_ADDRESS.search(address):
        return found[1] or found[2]
    return found[1] if ":" not in address and (found := _ID_IN_NAME.search(address)) else ""


def read_head(source: str) -> Head:
    soup = BeautifulSoup(source.partition('id="main-content"')[0][:_LONGEST_HEAD], "html.parser")
    crumbs = soup.select("#breadcrumbs a[href]")
    title = _words(soup.select_one("#title-text"))
    space = _words(crumbs[0]) if crumbs else ""
    return Head(title.removeprefix(f"{space} : "), [unquote(str(a["href"])) for a in crumbs[1:]])


def convert_page(source: str, notes: Notes) -> Converted:
    soup = BeautifulSoup(source, "html.parser")
    content = soup.select_one("#main-content") or soup
    listed = {str(a["href"]): _words(a) for a in soup.select(".greybox a[href^='attachments/']")}
    names = listed | _take_file_names(content)
    anchors = {str(h["id"]): _words(h) for h in content.select(":is(h1, h2, h3, h4, h5, h6)[id]")}
    if soup.select_one("#comments"):
        notes.add("Its comments were left out.")
    if content.select_one(_LIVE_MACROS):
        notes.add(
            "Macros that Confluence fills in, such as page trees, hold only what they showed."
        )
    if content.select_one("td table, td pre, td li, [rowspan]:not([rowspan='1'])"):
        notes.add("A table had merged cells, or blocks in its cells, and was simplified.")
    for emoticon in content.select("img.emoticon"):
        emoticon.replace_with(str(emoticon.get("data-emoji-fallback") or emoticon.get("alt", "")))
    for element in content.select(_FURNITURE):
        element.extract()
    _escape_text(content)
    _convert_macros(soup, content)
    text = html_to_markdown(str(content))
    # Of several versions of one file, the page shows one, or else the first is the newest.
    shown = {name for address, name in names.items() if address in text}
    others = {name: address for address, name in reversed(listed.items()) if name not in shown}
    if others:
        links = (f"- [{_escaped(name)}]({quote(others[name])})" for name in sorted(others))
        text += "\n\n## Attachments\n\n" + "\n".join(links)
    return Converted(text, names, anchors)


def _take_file_names(content: Tag) -> dict[str, str]:
    """Return the names of the files that a page shows, and point its thumbnails at the files."""
    names = {}
    for element in content.select("[data-linked-resource-default-alias]"):
        attribute = "src" if element.name == "img" else "href"
        address = str(element.get("data-image-src") or element.get(attribute, ""))
        if address.startswith("attachments/"):
            element[attribute] = address = address.partition("?")[0]
            names[address] = str(element["data-linked-resource-default-alias"])
            if element.name == "a" and not _words(element):
                element.string = names[address]
    return names


def _escape_text(content: Tag) -> None:
    """Escape what would pass for a link or for code. The converter escapes emphasis."""
    for text in content.find_all(string=re.compile(r"[\[\]`|]")):
        if not text.find_parent(["pre", "code"]):
            text.replace_with(type(text)(_escaped(text)))


def _convert_macros(soup: BeautifulSoup, content: Tag) -> None:
    def make_callout(macro: Tag, marker: str, title: Tag | None) -> None:
        head = soup.new_tag("p", string=f"{marker} {_words(title.extract() if title else None)}")
        macro.name = "blockquote"
        macro.insert(0, head)

    for macro in content.select(".confluence-information-macro"):
        kinds = (name.rpartition("-")[2] for name in macro.get_attribute_list("class"))
        kind = next((_CALLOUTS[each] for each in kinds if each in _CALLOUTS), "note")
        make_callout(macro, f"[!{kind}]", macro.select_one(":scope > .title"))
    for macro in content.select(".expand-container"):
        make_callout(macro, "[!note]-", macro.select_one(".expand-control"))
    for macro in content.select(".panel:not(.code, .preformatted)"):
        make_callout(macro, "[!note]", macro.select_one(".panelHeader"))
    for code in content.select("pre[data-syntaxhighlighter-params]"):
        brush = re.search(r"brush: *(\w+)", str(code["data-syntaxhighlighter-params"]))
        code["data-language"] = brush[1] if brush else ""
    for task in content.select(".inline-task-list > li"):
        task.insert(0, "[x] " if "checked" in task.get_attribute_list("class") else "[ ] ")


def _escaped(text: str) -> str:
    return re.sub(r"[\[\]`|]", r"\\\g<0>", text)


def _words(element: Tag | None) -> str:
    return " ".join(element.get_text().split()) if element else ""
