from brains.actors import Actor
from brains.erasure import Erasure, blot_out, without
from coordination.models import Alert, Note, Presence


def erase_from_coordination(actor: Actor, erasure: Erasure) -> None:
    """An erased session takes its presence and its notes along."""
    presences = Presence.objects.filter(brain=erasure.brain)
    notes = Note.objects.filter(recipient__brain=erasure.brain)
    erasure.counts["notes"] += (
        presences.filter(pk__in=erasure.ids).delete()[1].get(Note._meta.label, 0)
    )
    if not (literal := erasure.text):
        return
    erasure.counts["notes"] += len(blot_out(notes, literal, "text"))
    erasure.counts["labels"] += len(blot_out(presences, literal, "goal", "branch", "environment"))
    Alert.objects.filter(peer__in=presences, path__icontains=literal).delete()
    for presence in presences:
        if gone := {path for path in presence.paths if without(path, literal) != path}:
            presence.planned = [path for path in presence.planned if path not in gone]
            presence.edited = [path for path in presence.edited if path not in gone]
            presence.save(update_fields=["planned", "edited"])
