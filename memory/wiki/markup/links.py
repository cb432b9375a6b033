"""Links and images: `[[wiki links]]`, attachments by name, and links to headings."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import Any
from urllib.parse import quote, unquote

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from memory.models.pages import slug_of
from memory.wiki.files import key_in_address, key_of
from memory.wiki.linking import Destination, split_section
from memory.wiki.markup.context import Context, File
from memory.wiki.markup.headings import anchor_of, anchors_in
from memory.wiki.markup.tokens import inline_tokens, plain_text

# A parenthesis after it makes an ordinary link, as in [[1]](https://…).
_WIKI_LINK = re.compile(r"(!?)\[\[([^\[\]|`\n]{1,200})(?:\|([^\[\]`\n]{0,200}))?\]\](?!\()")
_OWN_HOST = re.compile(r"/(?!/)")
# Obsidian's `![[plan.png|300]]` and `![[plan.png|300x200]]`.
_WIDTH = re.compile(r"([0-9]{1,4})(?:x[0-9]{1,4})?")
_NOT_ATTACHED = {"class": "missing", "title": "No such file is attached to this page"}


def plugin(parser: MarkdownIt) -> None:
    parser.inline.ruler.before("link", "wiki_link", _parse_wiki_link)
    parser.add_render_rule("element", _render_element)


def page_links(tokens: Sequence[Token]) -> set[str]:
    """Return the targets of the wiki links, except those that name a heading of this text."""
    anchors = anchors_in(tokens)
    links = {token.meta["target"] for token in inline_tokens(tokens, "wiki_link")}
    return {link for link in links if not (link[0] == "#" and anchor_of(link) in anchors)}


def file_keys(tokens: Sequence[Token]) -> set[str]:
    return set(map(_file_key, inline_tokens(tokens, "wiki_link", "link_open", "image"))) - {""}


def resolve(tokens: Sequence[Token], context: Context) -> None:
    """Give each link and image its address. Wiki links and images become plain elements."""
    pages, anchors, depth = context.find_pages(page_links(tokens)), anchors_in(tokens), 0
    for token in inline_tokens(tokens, "wiki_link", "link_open", "link_close", "image"):
        depth += token.nesting
        file = context.files.get(_file_key(token))
        if token.type == "wiki_link":
            _resolve_wiki_link(token, file, pages, context.brain_slug)
        elif token.type == "image":
            _resolve_image(token, file, in_link=depth > 0)
        elif file:
            token.attrs.update(_link_to_file(file))
        elif token.type == "link_open":
            _resolve_fragment(token, anchors)
        if context.new_tab and not str(token.attrs.get("href", "#")).startswith("#"):
            token.attrs["target"] = "_blank"


def _parse_wiki_link(state: StateInline, silent: bool) -> bool:
    found = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if not found or not slug_of(found[2]):
        return False
    if not silent:
        token = state.push("wiki_link", "a", 0)
        token.meta = {"target": found[2].strip(), "embeds": bool(found[1])}
        token.content = (found[3] or "").strip() or found[2].strip()
    state.pos = found.end()
    return True


def _render_element(
    renderer: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: Any
) -> str:
    token = tokens[index]
    attributes = SafeString(renderer.renderAttrs(token))
    if token.tag == "img":
        return format_html("<img{} />", attributes)
    return format_html("<{0}{1}>{2}</{0}>", token.tag, attributes, token.content)


def _become(token: Token, tag: str, attributes: Mapping[str, str]) -> None:
    token.type, token.tag, token.attrs = "element", tag, dict(attributes)


def _file_key(token: Token) -> str:
    """Return the key of the attachment that a link or an image could name, or ""."""
    if token.type == "wiki_link":
        return key_of(token.meta["target"])
    return key_in_address(str(token.attrs.get("href") or token.attrs.get("src") or ""))


def _link_to_file(file: File) -> dict[str, str]:
    return {"href": file.address} if file.is_image else {"href": file.address, "download": ""}


def _resolve_wiki_link(
    token: Token, file: File | None, pages: Mapping[str, Destination], brain_slug: str
) -> None:
    target = token.meta["target"]
    title, section = split_section(target)
    if file and file.is_image and token.meta["embeds"]:
        width = _WIDTH.fullmatch(token.content)
        label = {"alt": target, "width": width[1]} if width else {"alt": token.content}
        _become(token, "img", {"src": file.address, **label})
    elif found := pages.get(target):
        fragment = f"#{quote(anchor_of(found.section))}" if found.section else ""
        _become(
            token, "a", {"href": reverse("page", args=[brain_slug, found.page.slug]) + fragment}
        )
    elif file:
        _become(token, "a", _link_to_file(file))
    elif not title:
        _become(token, "a", {"href": f"#{quote(anchor_of(section))}"})
    elif token.meta["embeds"]:
        token.content = target
        _become(token, "span", _NOT_ATTACHED)
    else:
        address = reverse("new_page", args=[brain_slug], query={"title": title})
        hint = "This page does not exist yet"
        _become(token, "a", {"href": address, "class": "missing", "title": hint})


def _resolve_image(token: Token, file: File | None, *, in_link: bool) -> None:
    """Show an image. Another host's becomes a link, or that host would learn who reads it."""
    address = file.address if file else str(token.attrs["src"])
    label = plain_text(token)
    hint = {"title": str(token.attrs["title"])} if "title" in token.attrs else {}
    token.content = label or unquote(str(token.attrs["src"]))
    if file.is_image if file else _OWN_HOST.match(address):
        _become(token, "img", {"src": address, "alt": label, **hint})
    elif in_link:
        token.type = "text"  # Links do not nest.
    elif key_in_address(address):
        _become(token, "span", _NOT_ATTACHED)
    else:
        _become(token, "a", (_link_to_file(file) if file else {"href": address}) | hint)


def _resolve_fragment(link: Token, anchors: Set[str]) -> None:
    """Point a link such as `#steps`, or GitHub's `#steps-1` for the second, at its heading."""
    address, _, name = unquote(str(link.attrs["href"])).partition("#")
    if address or not name or name in anchors:
        return
    anchor = anchor_of(name)
    if anchor not in anchors and (repeat := re.fullmatch(r"(.+)-([0-9]{1,4})", anchor)):
        anchor = f"{repeat[1]}--{int(repeat[2]) + 1}"
    if anchor in anchors:
        link.attrs["href"] = f"#{quote(anchor)}"
