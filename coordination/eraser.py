"""Erasure in this app's tables."""

from brains.core.actors import Actor
from brains.erasure.redaction import redact_text, rows_containing
from brains.erasure.services import Erasure
from coordination.models import Note, Presence


def erase_from_coordination(actor: Actor, erasure: Erasure) -> None:
    """Delete erased sessions' presences and notes, and paths that hold the erased text."""
    presences = Presence.objects.filter(brain=erasure.brain)
    _, deleted = presences.filter(pk__in=erasure.ids).delete()
    erasure.counts["notes"] += deleted.get(Note._meta.label, 0)
    if not (literal := erasure.text):
        return
    # Dropped, not redacted: with the same mark in them, different paths would seem to overlap.
    for presence in list(rows_containing(presences, literal, "planned", "edited")):
        presence.planned = [path for path in presence.planned if redact_text(path, literal) == path]
        presence.edited = [path for path in presence.edited if redact_text(path, literal) == path]
        presence.save(update_fields=["planned", "edited"])
