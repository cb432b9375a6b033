from brains.core.actors import Actor
from brains.erasure.services import Erasure, holding, without
from coordination.models import Note, Presence


def erase_from_coordination(actor: Actor, erasure: Erasure) -> None:
    """An erased session takes its presence and its notes along."""
    presences = Presence.objects.filter(brain=erasure.brain)
    erasure.counts["notes"] += (
        presences.filter(pk__in=erasure.ids).delete()[1].get(Note._meta.label, 0)
    )
    if not (literal := erasure.text):
        return
    # With a mark in them, different paths would seem to overlap.
    for presence in list(holding(presences, literal, "planned", "edited")):
        presence.planned = [path for path in presence.planned if without(path, literal) == path]
        presence.edited = [path for path in presence.edited if without(path, literal) == path]
        presence.save(update_fields=["planned", "edited"])
