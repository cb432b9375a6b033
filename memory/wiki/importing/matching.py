"""Match documents with the wiki's pages, and decide whether an import may change them."""

import hashlib
import re
from typing import NamedTuple
from uuid import UUID

from django.db.models import BinaryField, F, Func, Q

from brains.core.actors import Actor
from memory.access import visible_pages
from memory.models import Page
from memory.models.pages import NAME_IN_SLUG
from memory.wiki.attachments import attachments_of
from memory.wiki.files import key_of
from memory.wiki.importing.documents import Document, Format
from memory.wiki.importing.schemas import Outcome
from memory.wiki.selectors import live_pages
from memory.wiki.tree import Ancestry

_DELETED = "Its page was deleted in the wiki. Restore that to import it again."
_EDITED = "Its page was edited in the wiki. Restore the imported revision to let it be updated."
_TAKEN = "Another page has its title in that place. Rename that, or import under another parent."
_ANOTHER_FILES = (
    "Its page came from a file with the same path and title, but mostly other words. Import under "
    "another parent, or first move or delete that page."
)

# Of the shorter text's words, unrelated files share about a quarter, and a rewrite over half.
_LEAST_SHARE = 0.5
# With fewer words, one edit can change them all, so an equal title decides.
_FEWEST_WORDS = 20


class Verdict(NamedTuple):
    outcome: Outcome
    page: Page | None
    reason: str = ""


class Matcher:
    """Finds each document's page: the one made of it under the same parent, wherever it is now."""

    def __init__(self, actor: Actor, root: UUID | None) -> None:
        self._actor, self._root = actor, root
        self._is_imported = Q(imported_under=root) & ~Q(import_key="")
        self._found: dict[Document, Page | None] = {}

    def other_paths(self, names: set[str]) -> list[tuple[str, ...]]:
        """Return the titles down to each page that has one of the names, and is not imported."""
        others = live_pages(self._actor).exclude(self._is_imported).alias(name=NAME_IN_SLUG)
        ids = list(others.filter(name__in=names).values_list("pk", flat=True))
        ancestry = Ancestry(self._actor, ids)
        return [tuple(node.title for node in ancestry.path_to(page_id)) for page_id in ids]

    def page_of(self, document: Document) -> Page | None:
        """Return a document's page, or else the page that has its title in its place."""
        if document not in self._found:
            pages = visible_pages(self._actor).select_related("brain", "source__page_revision")
            from_its_path = sorted(
                pages.filter(self._is_imported, import_key=document.key),
                key=lambda each: each.source.title != document.title,
            )
            page = next((each for each in from_its_path if not _is_unrelated(each, document)), None)
            is_placed = not document.parent or self.page_of(document.parent)
            if not page and is_placed:
                page = self._namesake(document, self.parent_of(document))
            self._found[document] = page
        return self._found[document]

    def parent_of(self, document: Document) -> UUID | None:
        """Return the nearest page above a document that has not been deleted."""
        above = (self.page_of(each) for each in reversed(document.lineage()[:-1]))
        return next((page.pk for page in above if page and not page.deleted_at), self._root)

    def attached_to(self, document: Document) -> dict[str, str]:
        """Return the digests of its page's files by their key. An erased file's is empty."""
        if not (page := self.page_of(document)):
            return {}
        digest = Func(F("content"), function="sha256", output_field=BinaryField())
        rows = attachments_of(self._actor, page).values_list("source__title", "size", digest)
        return {key_of(name): bytes(found).hex() if size else "" for name, size, found in rows}

    def judge(self, document: Document, text: str) -> Verdict:
        if not (page := self.page_of(document)):
            return Verdict("created", None)
        present = digest_of(page.source.title, page.source.page_revision.text)
        if page.deleted_at:
            return Verdict("kept", page, _DELETED)
        if present == digest_of(document.title, text) or document.format is Format.FOLDER:
            return Verdict("unchanged", page)
        if not self.is_made_of(page, document):
            # A folder that has gained an index takes over its empty page.
            is_empty = page.import_key and not page.source.page_revision.text
            if not (is_empty and present == page.import_digest):
                return Verdict("kept", page, _TAKEN)
        elif _is_unrelated(page, document):
            return Verdict("kept", page, _ANOTHER_FILES)
        if present != page.import_digest:
            return Verdict("kept", page, _EDITED)
        if self._namesake(document, page.parent_id) not in (None, page):
            return Verdict("kept", page, _TAKEN)
        return Verdict("updated", page)

    def is_made_of(self, page: Page, document: Document) -> bool:
        return (page.imported_under_id, page.import_key) == (self._root, document.key)

    def remember(self, document: Document, page: Page) -> None:
        """Record on a page which document it came from, and a digest to detect later edits."""
        page.imported_under_id, page.import_key = self._root, document.key
        page.import_digest = digest_of(page.source.title, page.source.page_revision.text)
        page.save(update_fields=["imported_under", "import_key", "import_digest"])
        self._found[document] = page

    def _namesake(self, document: Document, parent: UUID | None) -> Page | None:
        siblings = live_pages(self._actor).filter(parent=parent).alias(name=NAME_IN_SLUG)
        return siblings.filter(name=document.name).first()


def digest_of(title: str, text: str) -> str:
    return hashlib.sha256(f"{title}\n{text}".encode()).hexdigest()


def _is_unrelated(page: Page, document: Document) -> bool:
    """Return whether a page came from another folder's file of the same path, such as a README.

    An edited page never counts, or erased text could return as a new page.
    """
    title, text = page.source.title, page.source.page_revision.text
    is_as_imported = digest_of(title, text) == page.import_digest
    if document.identity != document.path or not is_as_imported:
        return False
    old, new = _words_in(text), _words_in(document.source)
    fewest = min(len(old), len(new))
    if title == document.title and fewest < _FEWEST_WORDS:
        return False
    return len(old & new) < _LEAST_SHARE * fewest


def _words_in(text: str) -> set[str]:
    """Return a text's words, without the short ones that any two texts share."""
    return set(re.findall(r"\w{4,}", text.casefold()))
