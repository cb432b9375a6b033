"""Erasing again, from older data, what tombstones say was erased since."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.apps import apps
from django.contrib.auth.models import User

from brains.actors import Actor, Surface
from brains.blotting import MARK
from brains.erasure import Erasure, run_erasers
from brains.models import Brain, Role, Tombstone
from brains.services.brains import remove_brain
from brains.text_prints import recover, texts_of, unseal_prints
from memory.erasure.matches import whole_texts
from memory.models import Claim, Posting, Source, Tally
from memory.recall import tallies


def replay(tombstones: Sequence[Tombstone]) -> None:
    """Call it in a transaction. A tombstone's Brain and user are None if the data lacks them."""
    ordered = sorted(tombstones, key=lambda tombstone: tombstone.created_at)
    waiting = {
        item: tombstone
        for tombstone in ordered
        if tombstone.kind == Tombstone.Kind.TEXT and tombstone.brain
        for item in unseal_prints(tombstone.sealed_prints)
    }
    # One search for all strings. They are erased in order, since each changes what the next sees.
    found = defaultdict(list)
    for item, text in recover(waiting, _all_texts()).items():
        found[waiting.pop(item).pk].append(text)
    for tombstone in ordered:
        if tombstone.kind in (Tombstone.Kind.CLAIM, Tombstone.Kind.SOURCE):
            _replay_ids(tombstone)
        for text in found[tombstone.pk]:
            _replay_string(tombstone, text)
    # A string may include the mark that an earlier erasure left.
    while marked := recover(waiting, (text for text in _all_texts() if MARK in text)):
        for item, text in marked.items():
            _replay_string(waiting.pop(item), text)
    # Last: while it stands, a Brain leads to the personal claims that were learned from it.
    for tombstone in ordered:
        if tombstone.kind == Tombstone.Kind.BRAIN and tombstone.brain:
            remove_brain(tombstone.brain)
    tallies.merge_tallies()


def _replay_ids(tombstone: Tombstone) -> None:
    ids, prints = set(tombstone.erased_ids), unseal_prints(tombstone.sealed_prints)
    quoted = {source for item in prints for source in item.sources}
    sources = Source.objects.filter(pk__in=ids | quoted)
    if not (found := Claim.objects.filter(pk__in=ids).first() or sources.first()):
        return
    # A personal Brain that is newer than the data may have quoted a shared one.
    brain, kind = tombstone.brain or found.brain, Tombstone.Kind(tombstone.kind)
    erasure = Erasure(brain, kind, ids, prints=prints, is_replay=True)
    run_erasers(_actor(tombstone, brain), erasure)


def _replay_string(tombstone: Tombstone, text: str) -> None:
    assert tombstone.brain is not None
    erasure = Erasure(tombstone.brain, Tombstone.Kind.TEXT, text=text)
    erasure.spares_personal_claims = tombstone.spared_personal_claims
    run_erasers(_actor(tombstone, tombstone.brain), erasure)


def _all_texts() -> Iterator[str]:
    """Of every table, so that none that an eraser reaches is missed. The index only repeats."""
    models = [model for model in apps.get_models() if model not in (Posting, Tally)]
    yield from texts_of(*(model._base_manager.all() for model in models if not model._meta.proxy))
    yield from whole_texts(Source.objects.all()).values_list("whole", flat=True).iterator(20)


def _actor(tombstone: Tombstone, brain: Brain) -> Actor:
    """With the rights of that time. A user who is newer than the data wrote none of it."""
    role = Role.MANAGER if tombstone.by_manager else Role.WRITER
    return Actor(tombstone.user or User(pk=0), brain, role, Surface.SERVER, personal_brain=None)
