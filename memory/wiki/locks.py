"""The lock that every write to a Brain's wiki holds."""

from uuid import UUID

from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock
from brains.core.errors import StateConflict
from memory.access import access_page
from memory.models import Page


def lock_wiki(brain_id: int) -> None:
    """Allow one writer at a time, since two sound moves could together make a cycle."""
    advisory_lock(Lock.WIKI, brain_id)


def lock_page(actor: Actor, page_id: UUID) -> Page:
    lock_wiki(actor.brain.pk)
    return access_page(actor, page_id)


def lock_live_page(actor: Actor, page_id: UUID) -> Page:
    page = lock_page(actor, page_id)
    if page.deleted_at:
        raise StateConflict("This page has been deleted. Restore it from its history first.")
    return page
