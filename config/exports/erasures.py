"""An old export must not bring back what this installation has erased or ended since."""

from collections.abc import Iterable, Mapping
from uuid import UUID

from django.db.models import Q

from brains.erasure import Erasure, lasting_key, leave_tombstone
from brains.errors import Invalid
from brains.models import Brain, Task, Tombstone
from brains.sealing import CannotUnseal
from brains.text_prints import seal_prints, unseal_prints
from config.backups import endings
from config.exports import records
from config.exports.references import References
from memory.erasure.replaying import replay


def repeat_erasures(brain: Brain, manifest: records.Manifest, known: References) -> int:
    """Returns how many concerned the exported Brain."""
    # A Brain's copies have its time of creation, and that alone outlasts a new id or slug.
    stamp = lasting_key(Brain(pk=0, created_at=manifest.brain.created_at)).removeprefix("0")
    later = Tombstone.objects.filter(
        Q(kind=Tombstone.Kind.TEXT, brain_key__endswith=stamp)
        | Q(kind__in=[Tombstone.Kind.CLAIM, Tombstone.Kind.SOURCE]),
        created_at__gte=manifest.exported_at,
    )
    ids = {**known.ids(records.Source), **known.ids(records.Claim)}
    try:
        due = [tombstone for tombstone in later if _aim(tombstone, brain, ids)]
        if due:
            replay(due)
    except CannotUnseal:
        raise Invalid(
            "Something was erased here since the export, under another secret key, so the erasure "
            "cannot be repeated. Start Recollect with that key, or make a newer export."
        ) from None
    return len(due)


def keep_sessions_erased(brain: Brain) -> None:
    """Name the tasks that have no session in a tombstone, so that capture refuses their events."""
    tasks = Task.objects.filter(brain=brain, session=None).exclude(session_key="")
    if first := tasks.select_related("user").first():
        erasure = Erasure(brain, Tombstone.Kind.SOURCE, set(tasks.values_list("pk", flat=True)))
        leave_tombstone(erasure, first.user, by_manager=False)


def repeat_endings(brain: Brain, manifest: records.Manifest, known: References) -> int:
    """Repeat what was withdrawn, disabled or made private in the original. Return how many."""
    originals = Brain.objects.filter(created_at=manifest.brain.created_at).exclude(pk=brain.pk)
    here = {lasting_key(original): lasting_key(brain) for original in originals}
    for kind in (records.Source, records.Claim, records.Skill):
        here |= {str(old): str(new) for old, new in known.ids(kind).items()}
    later = [
        ending.model_copy(update={"of": here[ending.of]})
        for ending in endings.find_in_content(since=manifest.exported_at)
        if ending.of in here
    ]
    return endings.repeat(later)


def _aim(tombstone: Tombstone, brain: Brain, ids: Mapping[UUID, UUID]) -> bool:
    """Point it at the new Brain alone, without saving it. False if nothing there is its concern."""

    def here(old: Iterable[UUID]) -> tuple[UUID, ...]:
        return tuple(ids[key] for key in old if key in ids)

    tombstone.brain = brain
    if tombstone.kind == Tombstone.Kind.TEXT:
        return True
    prints = [
        item.model_copy(update={"sources": sources})
        for item in unseal_prints(tombstone.sealed_prints)
        if (sources := here(item.sources))
    ]
    tombstone.erased_ids = list(here(tombstone.erased_ids))
    tombstone.sealed_prints = seal_prints(prints)
    return bool(prints or tombstone.erased_ids)
