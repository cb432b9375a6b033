"""Make one page's text, with its links pointed at the wiki's pages and at its own files."""

import base64
import hashlib
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple
from urllib.parse import unquote

from brains.core.schemas import scrub_written
from memory.models.pages import slug_of
from memory.wiki import markup
from memory.wiki.files import address_of, key_of, name_of
from memory.wiki.importing import confluence, notion
from memory.wiki.importing.dialects import Body, convert_dialect, split_title, words_of
from memory.wiki.importing.documents import Document, Format, Notes
from memory.wiki.importing.outline import ATTACHMENTS, Outline
from memory.wiki.importing.scanning import Link, rewrite_links, split_front_matter
from memory.wiki.schemas import TEXT_CHARACTERS, as_page_text
from memory.wiki.services import SCRUBBED

Titles = tuple[str, ...]

_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")
_INLINE_IMAGE = re.compile(r"data:image/(png|jpeg|gif|webp|svg)[\w+]*;base64,(.+)")
_IMAGE_IN_LABEL = re.compile(r"!\[[^\[\]]*\]\([^()]*\)")
_BREAKS_A_PATH = re.compile(r"[\[\]|`/]|#[^\s#]")
_LONGEST_LINK = 200
# A text that is too long is cut at a line's end within this much of the limit.
_ROOM = 2000
_LONGEST_CONVERTED = 10 * TEXT_CHARACTERS


class File(NamedTuple):
    name: str
    digest: str
    # A file has either a path in the folder, or content that the page itself held.
    path: str = ""
    content: bytes = b""


class Draft(NamedTuple):
    document: Document
    text: str
    files: list[File]
    notes: Notes


class _Prepared(NamedTuple):
    front_matter: str
    body: Body
    file_names: dict[str, str]
    notes: Notes
    is_cut: bool


class Converter:
    """Converts an outline's documents. `above` are the titles of the pages that they go under.

    `others` are the wiki's other pages, which a link must not be mistaken for.
    """

    def __init__(self, outline: Outline, above: Titles, others: Iterable[Titles]) -> None:
        self.outline, self._above = outline, above
        paths = {_names(each) for each in (*others, *map(self._titles, outline.documents))}
        self._endings = Counter(path[start:] for path in paths for start in range(len(path)))
        self.prepare, self._sections = cache(self._prepare), cache(self._find_sections)

    def convert(self, document: Document, attached: Mapping[str, str]) -> Draft:
        """Convert a document. `attached` has the digests of its page's files, by their key."""
        return _PageConverter(self, document, attached).draft()

    def link_to(self, document: Document) -> str:
        """Return the shortest `[[link]]` that fits no other page."""
        titles = self._titles(document)
        steps = [slug_of(title) if _BREAKS_A_PATH.search(title) else title for title in titles]
        starts = reversed(range(len(titles)))
        start = next((at for at in starts if self._endings[_names(titles[at:])] == 1), None)
        link = "/".join(["", *steps] if start is None else steps[start:])
        return link if len(link) <= _LONGEST_LINK else steps[-1]

    def section_in(self, document: Document, fragment: str) -> str | None:
        """Return the name of the heading that a fragment means, or "" for the page's top."""
        sections = self._sections(document)
        # Obsidian lists the headings above it, and GitHub numbers those that repeat.
        spellings = (fragment, fragment.rpartition("#")[2], re.sub(r"[-_][0-9]+$", "", fragment))
        return next((sections[key] for key in map(_letters, spellings) if key in sections), None)

    def _titles(self, document: Document) -> Titles:
        return (*self._above, *(each.title for each in document.lineage()))

    def _prepare(self, document: Document) -> _Prepared:
        """Convert all but the links. Other pages need this much, to link to its headings."""
        notes, names, anchors = Notes(), dict[str, str](), dict[str, str]()
        source = scrub_written(document.source)
        if source != document.source:
            notes.add(SCRUBBED)
        front_matter, text = split_front_matter(source[:_LONGEST_CONVERTED])
        if document.format is Format.NOTION_DATABASE:
            rows = defaultdict(list)
            for row in self.outline.children[document]:
                rows[split_title(row.source)[0]].append(row.path)
            text = notion.database_table(text, rows, notes)
        elif document.format is Format.CONFLUENCE:
            text, names, anchors = confluence.convert_page(text, notes)
        else:
            heading, rest = split_title(text, is_own=document.format is Format.EXPORT)
            is_title = document.format is Format.EXPORT or slug_of(heading) == document.name
            text = rest if is_title else text
        if document.parent and document.parent.format is Format.NOTION_DATABASE:
            text = notion.list_properties(text)
        body = convert_dialect(document, text, notes)
        body.anchors.update(anchors)
        return _Prepared(front_matter, body, names, notes, len(source) > _LONGEST_CONVERTED)

    def _find_sections(self, document: Document) -> dict[str, str]:
        body = self.prepare(document).body
        sections = {_letters(document.title): "", "top": ""}
        for heading in reversed(markup.headings_in(body.masks.restore(body.text))):
            sections[_letters(heading.text)] = heading.name
        own = {_letters(name): sections.get(_letters(at), "") for name, at in body.anchors.items()}
        return sections | own


class _PageConverter:
    def __init__(
        self, converter: Converter, document: Document, attached: Mapping[str, str]
    ) -> None:
        self._converter, self._outline, self._document = converter, converter.outline, document
        self._prepared = converter.prepare(document)
        self._masks, self._notes = self._prepared.body.masks, self._prepared.notes
        self._attached = attached
        self._files: dict[str, File] = {}

    def draft(self) -> Draft:
        if self._document.format is Format.EXPORT:
            folder = f"{posixpath.splitext(self._document.path)[0]}/{ATTACHMENTS}/"
            for path in self._outline.digests:
                if path.startswith(folder):
                    self._attach_path(path)
        linked = rewrite_links(self._prepared.body.text, self._masks, self._rewrite)
        converted = self._masks.restore(linked).strip("\n")
        # Saving scrubs too. Without this, a later import would take that for a change.
        if (body := scrub_written(converted)) != converted:
            self._notes.add(SCRUBBED)
        text = self._joined(body)
        if self._prepared.is_cut or len(text.rstrip()) > TEXT_CHARACTERS:
            text = self._shortened(body)
        return Draft(self._document, as_page_text(text), list(self._files.values()), self._notes)

    def _joined(self, *parts: str) -> str:
        return "\n\n".join(filter(None, [self._prepared.front_matter, *parts]))

    def _shortened(self, text: str) -> str:
        """Return as much as a page holds, and attach the whole."""
        whole = scrub_written(self._document.source).encode()
        name = self._attach_content(posixpath.basename(self._document.path), whole)
        self._notes.add(f"It is too long for a page, which holds its start. {name} is attached.")
        notice = f"> [!note] This is the start of [{name}]({address_of(name)})."
        start = self._joined(notice, text)[:TEXT_CHARACTERS]
        return start[: max(start.rfind("\n"), len(start) - _ROOM)]

    def _rewrite(self, link: Link) -> str | None:
        path, _, fragment = link.target.partition("#")
        if not link.is_wiki:
            if _ELSEWHERE.match(link.target):
                return self._rewrite_address(link)
            path, fragment = unquote(path.partition("?")[0]), unquote(fragment)
        if not path:
            return self._rewrite_fragment(link, fragment)
        found = self._outline.find(path.strip(), self._document, by_name=link.is_wiki)
        found = found or self._outline.find_by_id(path)
        if isinstance(found, Document):
            return self._link_to_page(link, found, fragment)
        if found:
            return self._link_to_file(link, self._attach_path(found, link.target))
        kind = "image or file" if link.is_embed else "link's target"
        self._notes.add(f"This {kind} is not among the files: {path}")
        return None

    def _rewrite_address(self, link: Link) -> str | None:
        """Rewrite a whole address, if it is that of an imported page or holds an image."""
        if image := _INLINE_IMAGE.fullmatch(link.target):
            with suppress(ValueError):
                content = base64.b64decode(unquote(image[2]))
                return self._link_to_file(link, self._attach_content(f"image.{image[1]}", content))
        if found := self._outline.find_by_id(link.target):
            return self._link_to_page(link, found, "")
        if link.is_embed:
            self._notes.add("Its images from other hosts are shown as links.")
        return None

    def _rewrite_fragment(self, link: Link, fragment: str) -> str | None:
        if not fragment or self._document.format is Format.EXPORT:
            return None
        section = self._section(self._document, fragment)
        if not section:
            return self._link_to_page(link, self._document, "")
        # The wiki finds these itself, and only so can a link reach a heading that repeats.
        if slug_of(section) in (slug_of(fragment), re.sub(r"-[0-9]+$", "", slug_of(fragment))):
            return None
        if link.is_wiki:
            return link.as_wiki(f"#{section}", link.label)
        return link.as_markdown(f"#{slug_of(section)}")

    def _section(self, document: Document, fragment: str) -> str:
        section = self._converter.section_in(document, fragment) if fragment else ""
        if section is None:
            self._notes.add(
                f"“{document.title}” has no heading #{fragment}, so it is linked whole."
            )
        return section or ""

    def _link_to_page(self, link: Link, document: Document, fragment: str) -> str:
        if link.is_embed:
            self._notes.add(f"“{document.title}” was embedded, and is now linked to.")
        target = self._converter.link_to(document)
        section = self._section(document, fragment)
        if section and len(target) + len(section) < _LONGEST_LINK:
            target += f"#{section}"
        # A wiki link's label is plain text, so an image goes before it.
        images = "".join(f"{image} " for image in _IMAGE_IN_LABEL.findall(link.label))
        label = self._masks.restore(_IMAGE_IN_LABEL.sub("", link.label))
        label = (label or link.target) if link.is_wiki else words_of(" ".join(label.split()))
        label = label.translate(str.maketrans("[]", "()", "`"))[:_LONGEST_LINK]
        if "|" not in label and _steps(label) == _steps(target):
            target, label = label, ""
        label = label.replace("|", "\\|") if link.in_table else label
        return images + link._replace(is_embed=False).as_wiki(target, label)

    def _link_to_file(self, link: Link, name: str) -> str:
        if link.is_wiki:
            return link.as_wiki(name, link.label)
        return link.as_markdown(address_of(name))

    def _attach_path(self, path: str, address: str = "") -> str:
        name = self._prepared.file_names.get(address, path)
        return self._attach(File(name, self._outline.digests[path], path=path))

    def _attach_content(self, name: str, content: bytes) -> str:
        return self._attach(File(name, hashlib.sha256(content).hexdigest(), content=content))

    def _attach(self, file: File) -> str:
        """Add a file, and return its name. If another has that, it gains a part of its digest."""
        name = name_of(scrub_written(file.name))
        key = key_of(name)
        holder = self._files[key].digest if key in self._files else self._attached.get(key)
        # A file that was erased has no digest, and is not brought back under another name.
        if holder and holder != file.digest:
            stem, suffix = posixpath.splitext(name)
            name = f"{stem[:140]}-{file.digest[:8]}{suffix}"
        return self._files.setdefault(key_of(name), file._replace(name=name)).name


def _names(titles: Titles) -> Titles:
    return tuple(map(slug_of, titles))


def _steps(link: str) -> list[str]:
    """Return a link in a form in which all its spellings are equal."""
    return [step if step in "/#" else slug_of(step) for step in re.split(r"([/#])", link)]


def _letters(text: str) -> str:
    """Return what all tools keep of a heading when they make its id."""
    return "".join(filter(str.isalnum, text.casefold()))
