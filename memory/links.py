from uuid import UUID

from django.conf import settings
from django.urls import reverse

from memory.models import Claim, Page, Passage, Source
from memory.models.sources import passage_path

SHORT_ID_CHARACTERS = 8


def link_to(target: Claim | Page | Passage | Source) -> str:
    """The portal's page for it, as an address that works from another machine."""
    return f"{settings.PUBLIC_URL}{target.get_absolute_url()}"


def link_to_passage(slug: str, source_id: UUID, position: int, kind: str = "") -> str:
    return f"{settings.PUBLIC_URL}{passage_path(slug, source_id, position, kind)}"


def short_id(key: UUID | str) -> str:
    return str(key)[:SHORT_ID_CHARACTERS]


def short_link(item_id: str) -> str:
    """A short address for a claim's id, or for a passage's `source:position`."""
    key, _, position = item_id.partition(":")
    name, more = ("short_passage", [position]) if position else ("short_claim", [])
    return f"{settings.PUBLIC_URL}{reverse(name, args=[short_id(key), *more])}"
