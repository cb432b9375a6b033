"""Walk up and down the wiki's tree in one query, however many pages it has."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from django.db.models.expressions import RawSQL

from brains.core.actors import Actor
from memory.access import InBrain, visible_pages
from memory.models.pages import name_in

_ABOVE = """
    WITH RECURSIVE above AS (
        SELECT id, former_parents || parent_id AS parents FROM memory_page
        WHERE id = ANY(%s::uuid[])
        UNION
        SELECT page.id, page.former_parents || page.parent_id
        FROM above JOIN memory_page page ON page.id = ANY(above.parents)
    ) SELECT id FROM above
"""
_BELOW = """
    WITH RECURSIVE below AS (
        SELECT %s::uuid AS id
        UNION
        SELECT page.id FROM below JOIN memory_page page ON page.parent_id = below.id
    ) SELECT id FROM below
"""


class Node(NamedTuple):
    id: UUID
    parent: UUID | None
    former_parents: list[UUID]
    slug: str
    title: str

    @property
    def name(self) -> str:
        return name_in(self.slug)


class Ancestry:
    """Some pages, with all that are or once were above them."""

    def __init__(self, actor: InBrain, page_ids: Iterable[UUID | None]) -> None:
        pages = visible_pages(actor).filter(pk__in=RawSQL(_ABOVE, [list(filter(None, page_ids))]))
        rows = pages.values_list("pk", "parent", "former_parents", "slug", "source__title")
        self.nodes: dict[UUID | None, Node] = {row[0]: Node(*row) for row in rows}

    def path_to(self, page_id: UUID | None) -> list[Node]:
        """Return a page's ancestors from the top, and then the page."""
        path = []
        while node := self.nodes.get(page_id):
            path.append(node)
            page_id = node.parent
        return path[::-1]


def path_to(actor: Actor, page_id: UUID | None) -> list[Node]:
    return Ancestry(actor, [page_id]).path_to(page_id)


def subtree_of(page_id: UUID) -> RawSQL:
    """Return a subquery for the ids of a page and of all those under it."""
    return RawSQL(_BELOW, [page_id])
