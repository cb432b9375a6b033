from uuid import UUID

from django.conf import settings

from memory.models import Claim, Page, Passage, Source
from memory.models.sources import passage_path


def link_to(target: Claim | Page | Passage | Source) -> str:
    """The portal's page for it, as an address that works from another machine."""
    return f"{settings.PUBLIC_URL}{target.get_absolute_url()}"


def link_to_passage(slug: str, source_id: UUID, position: int, kind: str = "") -> str:
    return f"{settings.PUBLIC_URL}{passage_path(slug, source_id, position, kind)}"
