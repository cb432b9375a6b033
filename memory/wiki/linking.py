"""Decide which page a `[[link]]` means, where several pages may have one title."""

import re
from collections import defaultdict
from collections.abc import Iterable, Set
from functools import cache
from typing import NamedTuple
from uuid import UUID

from memory.access import InBrain, visible_pages
from memory.models import PageRevision
from memory.models.pages import NAME_IN_SLUG, slug_of
from memory.wiki.tree import Ancestry, Node

# The sign touches both sides, unlike in "C# style" and "Issue #12".
_SECTION = re.compile(r"(|.*?\S)#([^\s#].*)")
_BREAKS_A_LINK = re.compile(r"[\[\]|`]")
_BREAKS_A_PATH = re.compile(r"[\[\]|`/#]")


class Reference(NamedTuple):
    """A page's name, and those of the pages directly above it."""

    name: str
    folders: tuple[str, ...] = ()
    from_top: bool = False


class Destination(NamedTuple):
    page: Node
    section: str


def split_section(link: str) -> tuple[str, str]:
    """Return the part of a link that names a page, and the part that names a heading."""
    parts = _SECTION.fullmatch(link)
    return (parts[1], parts[2]) if parts else (link, "")


def readings_of(link: str) -> list[tuple[Reference, str]]:
    """Return what a link could mean, with the heading, best first. A title may hold `/` or `#`."""
    readings = []
    for title, section in dict.fromkeys([(link, ""), split_section(link)]):
        if names := [name for step in title.split("/") if (name := slug_of(step))]:
            readings.append((Reference(names[-1], tuple(names[:-1]), title[0] == "/"), section))
            readings.append((Reference(slug_of(title)), section))
    return list(dict.fromkeys(readings))


class Directory:
    """The pages that some links could mean, loaded together.

    A link leads to the nearest page that fits it: one under the page that holds the link, or else
    under that page's parent, and so on. If none fits today, one that used to will do.
    """

    def __init__(
        self, actor: InBrain, links: Iterable[str], origins: Iterable[UUID | None] = ()
    ) -> None:
        self._readings = {link: readings_of(link) for link in links}
        references = {each for found in self._readings.values() for each, _ in found}
        names = {name for each in references for name in (each.name, *each.folders)}
        revisions = PageRevision.objects.filter(page__in=visible_pages(actor))
        named = revisions.annotate(name=NAME_IN_SLUG).filter(name__in=names)
        rows = named.order_by("-source__created_at").values_list("name", "page", "page__deleted_at")
        # For each name, the pages that have or had it, the latest first, and whether each is live.
        self._bearers: dict[str, dict[UUID, bool]] = defaultdict(dict)
        for name, page_id, deleted_at in rows:
            self._bearers[name][page_id] = deleted_at is None
        candidates = (key for each in references for key in self._bearers[each.name])
        self.ancestry = Ancestry(actor, {*candidates, *origins})
        self._nearest = cache(self._nearest_by_ancestor)

    def find(self, link: str, origin: UUID | None = None) -> Destination | None:
        """Return where a link leads from the page `origin`, or from the top of the wiki."""
        upwards = [*(node.id for node in reversed(self.ancestry.path_to(origin))), None]
        for formerly in (False, True):
            for reference, section in self._readings[link]:
                if nearest := self._nearest(reference, formerly):
                    return Destination(next(nearest[k] for k in upwards if k in nearest), section)
        return None

    def link_to(self, page_id: UUID) -> str:
        """Return the shortest link that fits no other page. Its name must be among the links."""
        path = self.ancestry.path_to(page_id)
        page = path[-1]
        for depth in range(len(path)):
            folders = tuple(node.name for node in path[-1 - depth : -1])
            if len(self._fitting(Reference(page.name, folders), formerly=False)) > 1:
                continue
            if not depth:
                return page.name if _BREAKS_A_LINK.search(page.title) else page.title
            return _spell(path[-1 - depth :])
        return f"/{_spell(path)}"

    def _nearest_by_ancestor(self, reference: Reference, formerly: bool) -> dict[UUID | None, Node]:
        """Map the top (None), and each page with a fitting one in its subtree, to the highest."""
        paths = [self.ancestry.path_to(n.id) for n in self._fitting(reference, formerly=formerly)]
        nearest: dict[UUID | None, Node] = {}
        for path in sorted(paths, key=len):
            for above in (None, *(node.id for node in path)):
                nearest.setdefault(above, path[-1])
        return nearest

    def _fitting(self, reference: Reference, *, formerly: bool) -> list[Node]:
        bearers, nodes = self._bearers[reference.name], self.ancestry.nodes
        # A page that was erased between the two queries has no node.
        live = [nodes[key] for key, is_live in bearers.items() if is_live and key in nodes]
        if formerly:
            return [node for node in live if self._once_fitted(node, reference)]
        return sorted((n for n in live if self._fits(n, reference)), key=lambda node: node.slug)

    def _fits(self, page: Node, reference: Reference) -> bool:
        names = tuple(node.name for node in self.ancestry.path_to(page.id))
        wanted = (*reference.folders, reference.name)
        return wanted == (names if reference.from_top else names[-len(wanted) :])

    def _once_fitted(self, page: Node, reference: Reference) -> bool:
        """Return whether present or former parents, by present or former names, fit the folders."""
        level = [page]
        for folder in reversed(reference.folders):
            above = {key for node in level for key in (node.parent, *node.former_parents)}
            named = above & self._bearers[folder].keys() & self.ancestry.nodes.keys()
            level = [self.ancestry.nodes[key] for key in named]
        return bool(level)


def destinations_of(actor: InBrain, origin: UUID | None, links: Set[str]) -> dict[str, Destination]:
    """Return where each link leads from the page `origin`. One that leads nowhere is left out."""
    directory = Directory(actor, links, origins=[origin])
    return {link: found for link in links if (found := directory.find(link, origin))}


def _spell(path: Iterable[Node]) -> str:
    return "/".join(n.name if _BREAKS_A_PATH.search(n.title) else n.title for n in path)
