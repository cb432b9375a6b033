from django.conf import settings

from memory.models import Claim, Passage, Source


def link_to(target: Claim | Passage | Source) -> str:
    """The portal's page for it, as an address that works from another machine."""
    return f"{settings.PUBLIC_URL}{target.get_absolute_url()}"
