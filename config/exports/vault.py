"""A Brain's wiki as a vault: a Markdown file for each page, in folders that follow the tree.

Links become relative paths, which Obsidian and any other viewer can follow.
"""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain, count
from urllib.parse import quote
from uuid import UUID

from brains.models import Brain
from memory.models import Attachment, Page, PageRevision
from memory.models.pages import name_in, slug_of
from memory.wiki import markup
from memory.wiki.files import key_in_address, key_of
from memory.wiki.importing.outline import ATTACHMENTS
from memory.wiki.importing.scanning import Link, Masks, rewrite_links, split_front_matter
from memory.wiki.linking import Destination, Directory
from recollect_client._shared import bundles
from recollect_client._shared.page_files import DEEPEST_PATH, EXPORT_MARK, is_tools_own

_ROOT = "wiki"
_LONGEST_NAME_BYTES = 80
_LONGEST_FILE_NAME_BYTES = 200
# Obsidian cannot link to a name with the last five.
_UNFIT_IN_NAME = re.compile(r'[\x00-\x1f\\/:*?"<>%#^|\[\]]|[. ]$')
_MARK_TEXT = "`recollect wiki import` knows by this file that the pages need no converting.\n"


class Vault:
    def __init__(self, brain: Brain) -> None:
        self.brain = brain
        children: dict[UUID | None, list[Page]] = defaultdict(list)
        for page in brain.pages.filter(deleted_at=None).select_related("source").order_by("slug"):
            children[page.parent_id].append(page)
        # Each page with its depth, followed by those under it.
        self.pages: list[tuple[Page, int]] = []
        self._stems: dict[UUID, str] = {}
        self._taken: set[str] = set()
        waiting = [(page, 0, _ROOT) for page in reversed(children[None])]
        while waiting:
            page, depth, folder = waiting.pop()
            self.pages.append((page, depth))
            stem = self._stems[page.pk] = self._free(f"{folder}/{_name_of(page)}", ".md")
            inner = stem if depth < DEEPEST_PATH - 3 else folder
            waiting += [(child, depth + 1, inner) for child in reversed(children[page.pk])]
        # From the texts, since a stored link may have only the name of its target.
        self._links = {link for key in self._stems for link in markup.links_in(_newest_text(key))}
        self._directory = Directory(self, self._links, self._stems)
        # A table of contents would otherwise have its page parsed again for each of its lines.
        self._headings_of = cache(_headings_of)

    def path_of(self, page: Page) -> str:
        return f"{self._stems[page.pk]}.md"

    def files(self) -> Iterator[tuple[str, str | bytes]]:
        """Yield each file's path and content, reading one at a time."""
        if self.pages:
            yield f"{_ROOT}/{EXPORT_MARK}", _MARK_TEXT
        for page, _ in self.pages:
            attached = page.attachments.filter(removed_at=None, size__gt=0).select_related("source")
            paths = {}
            for each in attached.order_by("source__created_at"):
                paths[key_of(each.source.title)] = path = self._path_of_file(page, each)
                yield path, bytes(Attachment.objects.values_list("content").get(pk=each.pk)[0])
            yield self.path_of(page), self._text_of(page, paths)

    def _free(self, stem: str, suffix: str) -> str:
        """Return the stem, with a number if a file has that name in any case."""
        stems = chain([stem], (f"{stem} {number}" for number in count(2)))
        free = next(each for each in stems if f"{each}{suffix}".casefold() not in self._taken)
        self._taken.add(f"{free}{suffix}".casefold())
        return free

    def _path_of_file(self, page: Page, attachment: Attachment) -> str:
        stem, suffix = posixpath.splitext(attachment.source.title)
        if not _is_portable(stem, _LONGEST_FILE_NAME_BYTES):
            stem = _shortened(slug_of(stem))
        return self._free(f"{self._stems[page.pk]}/{ATTACHMENTS}/{stem}", suffix) + suffix

    def _text_of(self, page: Page, files: dict[str, str]) -> str:
        front_matter, text = split_front_matter(_newest_text(page.pk))
        masks = Masks()
        text = rewrite_links(
            masks.hide_code(text), masks, lambda link: self._rewrite(link, page, files)
        )
        title = re.sub(r"[\\`*_\[\]<>#&~]", r"\\\g<0>", page.source.title)
        parts = (front_matter, f"# {title}", masks.restore(text).strip("\n"))
        return "\n\n".join(filter(None, parts)) + "\n"

    def _rewrite(self, link: Link, page: Page, files: dict[str, str]) -> str | None:
        """Point a link at a file of the vault, choosing between page and file as the wiki does."""
        folder = posixpath.dirname(self._stems[page.pk])
        if not link.is_wiki:
            file = files.get(key_in_address(link.target))
            return link.as_markdown(quote(posixpath.relpath(file, folder))) if file else None
        file = files.get(key_of(link.target))
        found = self._directory.find(link.target, page.pk) if link.target in self._links else None
        if file and (link.is_embed or not found):
            return link.as_wiki(posixpath.relpath(file, folder), link.label)
        if not found:
            return None
        path = posixpath.relpath(f"{self._stems[found.page.id]}.md", folder)
        return link._replace(is_embed=False).as_markdown(quote(path) + self._fragment_of(found))

    def _fragment_of(self, destination: Destination) -> str:
        """Name a heading by its words, as Obsidian does."""
        if not (section := destination.section):
            return ""
        return f"#{quote(self._headings_of(destination.page.id).get(slug_of(section), section))}"


def _headings_of(page_id: UUID) -> dict[str, str]:
    """Return the words of a page's headings by their slugs. Of two alike, the first counts."""
    headings = markup.headings_in(_newest_text(page_id))
    return {slug_of(each.name): each.text for each in reversed(headings)}


def _newest_text(page_id: UUID) -> str:
    return PageRevision.objects.get(source__page=page_id).text


def _name_of(page: Page) -> str:
    """Return a page's title, or what is nearest to it that every system allows as a name."""
    names = (page.source.title, name_in(page.slug))
    portable = (name for name in names if _is_portable(name, _LONGEST_NAME_BYTES))
    return next(portable, _shortened(names[1]))


def _is_portable(name: str, most_bytes: int) -> bool:
    is_reserved = name.casefold() == ATTACHMENTS or is_tools_own(name)
    is_unfit = _UNFIT_IN_NAME.search(name) or bundles.refusal_of(f"{name}/page.md")
    return not (is_reserved or is_unfit) and len(name.encode()) <= most_bytes


def _shortened(name: str) -> str:
    start = name.encode()[: _LONGEST_NAME_BYTES - 12].decode(errors="ignore")
    return f"{start}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
