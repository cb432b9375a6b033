"""Decide which pages a folder makes, with their titles and their tree, and what a path means."""

import hashlib
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain, count

from brains.core.errors import Invalid, TooLarge
from brains.core.schemas import scrub_written
from memory.models.pages import slug_of
from memory.wiki.importing import confluence, notion
from memory.wiki.importing.dialects import fields_of, split_title
from memory.wiki.importing.documents import Document, Format
from memory.wiki.importing.scanning import split_front_matter
from memory.wiki.schemas import TITLE_CHARACTERS
from recollect_client._shared import page_files
from recollect_client._shared.file_kinds import extension_of
from recollect_client._shared.page_files import DEEPEST_PATH, EXPORT_MARK, OBSIDIAN_MARK, Folder
from recollect_client._shared.text import NOT_TEXT, clean_text, decode_text

MOST_PAGES = 5000
MOST_TEXT_BYTES = 64 * 2**20
# In an export's vault, a page's files are in this folder, beside the pages under it.
ATTACHMENTS = "_attachments"

_FOLDER_PAGES = ("index", "_index", "readme")
_PAGE_SUFFIX = re.compile(r"(?i)\.(?:md|markdown|mdx|html)$")
_ORDER_PREFIX = re.compile(r"(?<![^/])[0-9]{1,3}[-_](?=[^\W\d])")
_IN_PARTS = "Import one folder of it at a time."


class Outline:
    """The documents, each after its parent, and the digests of the other files by their path."""

    def __init__(self, folder: Folder, other_files: Mapping[str, str]) -> None:
        self.skipped = dict(folder.skipped)
        self.digests = dict(other_files)
        self._marks = folder.marks
        self._by_path: dict[str, Document] = {}
        self._by_identity: dict[str, Document] = {}
        self._folders: dict[str, Document] = {}
        self._read(folder)
        self._arrange()
        self.children: dict[Document | None, list[Document]] = defaultdict(list)
        for document in self._by_identity.values():
            self.children[document.parent].append(document)
        for siblings in self.children.values():
            self._tell_apart(siblings)
        self.documents = list(self._descend(None))
        self._index()

    def find(self, target: str, origin: Document, *, by_name: bool) -> Document | str | None:
        """Return the document, or the path of the file, that a link's path means.

        With `by_name`, the end of a path is enough, as it is in Obsidian's links.
        """
        target = unicodedata.normalize("NFC", target).replace("\\", "/")
        for path in _paths_meant(target, origin.path):
            if path in self.digests:
                return path
            if found := self._by_path.get(path) or self._loosely.get(_loose(path)):
                return found
        if by_name or origin.format is Format.OBSIDIAN or target.startswith("/"):
            return self._nearest(_loose(target.strip("/")), origin)
        return None

    def find_by_id(self, address: str) -> Document | None:
        """Return the document that an address at Notion or Confluence means."""
        identities = (f"notion:{notion.id_in(address)}", f"confluence:{confluence.id_in(address)}")
        return next(filter(None, map(self._by_identity.get, identities)), None)

    def _read(self, folder: Folder) -> None:
        size = 0
        # Backwards, so that Notion's whole database, `_all`, comes before its view.
        for path in sorted(folder.files, reverse=True):
            content = folder.files[path]()
            is_attached = EXPORT_MARK in self._marks and f"/{ATTACHMENTS}/" in path
            if is_attached or not page_files.is_page(path, content):
                self.digests[path] = hashlib.sha256(content).hexdigest()
                continue
            size += len(content)
            if size > MOST_TEXT_BYTES or len(self._by_path) >= MOST_PAGES:
                limits = f"{MOST_PAGES:,} pages, or {MOST_TEXT_BYTES >> 20} MiB of text"
                raise TooLarge(f"It holds more than {limits}. {_IN_PARTS}")
            if (source := decode_text(content) if content else "") is None:
                self.skipped[path] = NOT_TEXT
            else:
                self._add(self._document_of(path, clean_text(source)))
        if not self._by_path:
            raise Invalid(
                "It holds no pages. Give Markdown files, Notion's export as Markdown & CSV, or "
                "Confluence's export as HTML."
            )

    def _add(self, document: Document) -> Document:
        first = self._by_identity.setdefault(document.identity, document)
        self._by_path[document.path] = first
        return first

    def _document_of(self, path: str, source: str) -> Document:
        if extension_of(path) == "html":
            page_id, title = confluence.id_in(path), confluence.read_head(source).title
            identity = f"confluence:{page_id}" if page_id else path
            return Document(
                path, Format.CONFLUENCE, _as_title(title, _stem(path)), identity, source
            )
        name, page_id = notion.split_id(_stem(path))
        if extension_of(path) == "csv":
            kind = Format.NOTION_DATABASE
            return Document(path, kind, _as_title(name), f"notion:{page_id}", source)
        is_own = EXPORT_MARK in self._marks
        heading, _ = split_title(split_front_matter(source)[1], is_own=is_own)
        if is_own:
            return Document(path, Format.EXPORT, _as_title(heading, name), path, source)
        if page_id:
            title = _as_title(heading, name)
            return Document(path, Format.NOTION, title, f"notion:{page_id}", source)
        fields = fields_of(source)
        given, aliases = _strings(fields.get("title")), _strings(fields.get("aliases"))
        if OBSIDIAN_MARK in self._marks:
            title = _as_title(*given, self._name_of(path))
            return Document(path, Format.OBSIDIAN, title, path, source, aliases)
        title = _as_title(*given, heading, self._name_of(path))
        return Document(path, Format.MARKDOWN, title, path, source, aliases)

    def _name_of(self, path: str) -> str:
        """Return a title for a file or a folder. `02-getting-started` is "Getting started"."""
        folder = posixpath.dirname(path)
        name = _stem(path) if folder != path.rstrip("/") else posixpath.basename(folder)
        if folder and name.lower() in _FOLDER_PAGES:
            name = posixpath.basename(folder)
        name = notion.split_id(name)[0]
        if self._marks:
            return name
        if " " not in name:
            name = re.sub(r"_|(?<![0-9])-|-(?![0-9])", " ", _ORDER_PREFIX.sub("", name)).strip()
        return name.capitalize() if name.islower() else name

    def _arrange(self) -> None:
        """Give each folder its page: the file beside it that has its name, or else its index."""
        documents = sorted(self._by_identity.values(), key=lambda document: document.path)
        for document in documents:
            is_notions = document.identity.startswith("notion:")
            stem = posixpath.splitext(document.path)[0]
            for path in notion.folder_names(stem) if is_notions else [stem]:
                self._folders.setdefault(path, document)
        for name in _FOLDER_PAGES:
            for document in documents:
                if _stem(document.path).lower() == name and document.format is not Format.EXPORT:
                    self._folders.setdefault(posixpath.dirname(document.path), document)
        for document in documents:
            if document.format is Format.CONFLUENCE:
                continue
            folder = posixpath.dirname(document.path)
            is_index = self._folders.get(folder) is document
            document.parent = self._page_of(posixpath.dirname(folder) if is_index else folder)
        self._follow_breadcrumbs([each for each in documents if each.format is Format.CONFLUENCE])

    def _page_of(self, folder: str) -> Document | None:
        """Return a folder's page. If it has none, make an empty one."""
        if folder and folder not in self._folders:
            path = f"{folder}/"
            made = self._add(Document(path, Format.FOLDER, _as_title(self._name_of(path)), path))
            made.parent = self._page_of(posixpath.dirname(folder))
            self._folders[folder] = made
        return self._folders[folder] if folder else None

    def _follow_breadcrumbs(self, documents: list[Document]) -> None:
        """Put Confluence's pages under their parents, from the top, so that no circle can form."""
        crumbs = {each: confluence.read_head(each.source).ancestors for each in documents}
        placed: dict[str, Document] = {}
        for document in sorted(documents, key=lambda each: len(crumbs[each])):
            folder = posixpath.dirname(document.path)
            if _stem(document.path) == "index" and len(documents) > 1:
                del self._by_identity[document.identity], self._by_path[document.path]
                self.skipped[document.path] = "The wiki's tree takes the place of this list."
                continue
            above = (placed.get(posixpath.join(folder, name)) for name in crumbs[document][::-1])
            fitting = (each for each in above if each and len(each.lineage()) < DEEPEST_PATH)
            document.parent = next(fitting, None)
            placed[document.path] = document

    def _tell_apart(self, siblings: list[Document]) -> None:
        """Give siblings that share a title their file's name as well, or else a number."""
        siblings.sort(key=lambda document: (len(document.path), document.path))
        taken, numbers = {each.name for each in siblings}, count(2)
        seen: Counter[str] = Counter()
        for document in siblings:
            seen[document.name] += 1
            if seen[document.name] == 1:
                continue
            start, name = document.title[:140], _as_title(notion.split_id(_stem(document.path))[0])
            marks = chain([name[:50]] if slug_of(name) != document.name else [], numbers)
            titles = (f"{start} ({mark})" for mark in marks)
            document.title = next(title for title in titles if slug_of(title) not in taken)
            taken.add(document.name)
        siblings.sort(key=lambda document: document.name)

    def _descend(self, parent: Document | None) -> Iterator[Document]:
        for child in self.children[parent]:
            yield child
            yield from self._descend(child)

    def _index(self) -> None:
        """Index the pages and files by their loose path and by their name, for `find`."""
        folders = {path: page for path, page in self._folders.items() if page in self.children}
        aliases = {alias: each for each in self.documents for alias in each.aliases}
        self._loosely: dict[str, Document | str] = {}
        self._by_name: dict[str, list[tuple[str, Document | str]]] = defaultdict(list)
        named: list[tuple[str, Document | str]] = [
            *sorted(self._by_path.items()),
            *((path, path) for path in sorted(self.digests)),
            *folders.items(),
            *aliases.items(),
        ]
        for path, meant in named:
            loose = _loose(path)
            self._loosely.setdefault(loose, meant)
            self._by_name[posixpath.basename(loose)].append((loose, meant))

    def _nearest(self, ending: str, origin: Document) -> Document | str | None:
        def distance(path: str) -> tuple[int, int]:
            shared = posixpath.commonprefix([path.split("/"), _loose(origin.path).split("/")])
            return -len(shared), path.count("/")

        namesakes = self._by_name.get(posixpath.basename(ending), ())
        fitting = {path: meant for path, meant in namesakes if f"/{path}".endswith(f"/{ending}")}
        return fitting[min(fitting, key=distance)] if fitting else None


def _paths_meant(target: str, origin: str) -> Iterator[str]:
    """Yield the paths that a link could mean, the likeliest first."""
    if target.startswith("/"):
        # The site may serve the folder under a prefix, such as /docs/.
        steps = target.strip("/").split("/")[-DEEPEST_PATH:]
        yield from ("/".join(steps[start:]) for start in range(len(steps)))
        return
    # A built site serves `guide/setup.md` as the folder `guide/setup/`.
    for base in (posixpath.dirname(origin), posixpath.splitext(origin)[0], ""):
        yield posixpath.normpath(posixpath.join(base, target))


def _loose(path: str) -> str:
    bare = _PAGE_SUFFIX.sub("", path.rstrip("/"))
    return "" if bare == "." else _ORDER_PREFIX.sub("", bare).casefold()


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _strings(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [clean_text(each) for each in values if isinstance(each, str)]


def _as_title(*candidates: str) -> str:
    """Return the first that can be a title."""
    titles = (" ".join(scrub_written(each).split())[:TITLE_CHARACTERS] for each in candidates)
    return next((title.strip() for title in titles if slug_of(title)), "Untitled")
