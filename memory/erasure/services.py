"""Erase a claim, a source or a string, and replay erasures on restored or imported data.

The rows themselves are changed by each app's eraser. This app's is `eraser`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.contrib.auth.models import User
from django.db.models import Q

from brains.core.actors import Actor, Right, Surface
from brains.core.errors import Invalid
from brains.erasure.fingerprints import (
    decrypt_fingerprints,
    fingerprint_of,
    recover_strings,
    texts_of,
)
from brains.erasure.redaction import MARK
from brains.erasure.services import Erasure, erase, record_erasure, run_erasers
from brains.models import Brain, Role, Tombstone
from brains.services.brains import remove_brain
from memory.access import access_claim, access_source
from memory.erasure import schemas
from memory.erasure.matches import Match, find_all, find_readable, whole_texts
from memory.links import link_to
from memory.models import Claim, Embedding, Passage, Posting, Source, TermCount
from memory.search.index import merge_term_counts

_MATCHES_SHOWN = 50
_CONTEXT = 60
_LONGEST_SHOWN = 120


def erase_claim(actor: Actor, payload: schemas.EraseInput) -> schemas.ErasedOutput:
    return _erase(actor, Tombstone.Kind.CLAIM, access_claim(actor, payload.id), payload.preview)


def erase_source(actor: Actor, payload: schemas.EraseSourceInput) -> schemas.ErasedOutput:
    return _erase(actor, Tombstone.Kind.SOURCE, access_source(actor, payload.id), payload.preview)


def _erase(
    actor: Actor, kind: Tombstone.Kind, row: Claim | Source, preview: bool
) -> schemas.ErasedOutput:
    if row.author_id != actor.user.pk:
        actor.require(Right.MANAGE)
    erasure = Erasure(row.brain, kind, {row.pk})
    erase(actor, erasure, preview=preview)
    return schemas.ErasedOutput(preview=preview, **erasure.counts)


def erase_text(actor: Actor, payload: schemas.EraseTextInput) -> schemas.ErasedOutput:
    if payload.text.casefold() in MARK:
        raise Invalid(f"text: That is part of the mark {MARK}, which erasure itself leaves.")
    literal = payload.text
    matches = list({m.subject: m for m in find_readable(actor, actor.brain, literal)}.values())
    counts = Counter(match.table.counted_as for match in matches)
    counts["vectors"] = _count_vectors(matches)
    erasure = Erasure(actor.brain, Tombstone.Kind.TEXT, text=literal)
    # The excerpts of a real erasure would hand the text back, to be logged or stored.
    shown = [_describe(match) for match in matches[:_MATCHES_SHOWN]] if payload.preview else []
    if not payload.preview:
        spellings = (match.found[0] for match in find_all(actor.brain, literal))
        distinct = {" ".join(each.split()).lower(): each for each in (literal, *spellings)}
        erasure.fingerprints = [fingerprint_of(spelling) for spelling in distinct.values()]
        run_erasers(actor, erasure)
    erasure.counts = counts
    record_erasure(actor, erasure, preview=payload.preview)
    personal = actor.personal_brain if actor.personal_brain != actor.brain else None
    elsewhere = find_readable(actor, personal, literal) if personal else ()
    return schemas.ErasedOutput(
        preview=payload.preview, matches=shown, in_personal_brain=any(elsewhere), **counts
    )


def _count_vectors(matches: list[Match]) -> int:
    passages, claims = ([m.row for m in matches if isinstance(m.row, k)] for k in (Passage, Claim))
    is_matched = Q(entry__passage__in=passages) | Q(entry__claim__in=claims)
    return Embedding.objects.filter(is_matched).count()


def _describe(match: Match) -> schemas.MatchOutput:
    text, (start, end) = match.found.string, match.found.span()
    rows: list[Any] = [match.subject, getattr(match.row, "claim", None)]
    linked = next((row for row in rows if hasattr(row, "get_absolute_url")), None)
    return schemas.MatchOutput(
        kind=str(match.subject._meta.verbose_name),
        before=text[max(0, start - _CONTEXT) : start],
        text=match.found[0][:_LONGEST_SHOWN] + "…" * (end - start > _LONGEST_SHOWN),
        after=text[end : end + _CONTEXT],
        url=link_to(linked) if linked else None,
    )


def replay(tombstones: Sequence[Tombstone]) -> None:
    """Erase again, from older data, what the tombstones record. Call it in a transaction.

    A tombstone's Brain and user are None if the data lacks them.
    """
    ordered = sorted(tombstones, key=lambda tombstone: tombstone.created_at)
    waiting = {
        fingerprint: tombstone
        for tombstone in ordered
        if tombstone.kind == Tombstone.Kind.TEXT and tombstone.brain
        for fingerprint in decrypt_fingerprints(tombstone.sealed_prints)
    }
    # One search for all strings. They are erased in order, since each changes what the next sees.
    found = defaultdict(list)
    for fingerprint, text in recover_strings(waiting, _all_texts()).items():
        found[waiting.pop(fingerprint).pk].append(text)
    for tombstone in ordered:
        if tombstone.kind in (Tombstone.Kind.CLAIM, Tombstone.Kind.SOURCE):
            _replay_ids(tombstone)
        for text in found[tombstone.pk]:
            _replay_string(tombstone, text)
    # A string may include the mark that an earlier erasure left.
    while marked := recover_strings(waiting, (text for text in _all_texts() if MARK in text)):
        for fingerprint, text in marked.items():
            _replay_string(waiting.pop(fingerprint), text)
    # Last: while it stands, a Brain leads to the personal claims that were learned from it.
    for tombstone in ordered:
        if tombstone.kind == Tombstone.Kind.BRAIN and tombstone.brain:
            remove_brain(tombstone.brain)
    merge_term_counts()


def _replay_ids(tombstone: Tombstone) -> None:
    ids, fingerprints = set(tombstone.erased_ids), decrypt_fingerprints(tombstone.sealed_prints)
    quoted = {source for fingerprint in fingerprints for source in fingerprint.sources}
    sources = Source.objects.filter(pk__in=ids | quoted)
    if not (found := Claim.objects.filter(pk__in=ids).first() or sources.first()):
        return
    # A personal Brain that is newer than the data may have quoted a shared one.
    brain, kind = tombstone.brain or found.brain, Tombstone.Kind(tombstone.kind)
    erasure = Erasure(brain, kind, ids, fingerprints=fingerprints, is_replay=True)
    run_erasers(_actor(tombstone, brain), erasure)


def _replay_string(tombstone: Tombstone, text: str) -> None:
    assert tombstone.brain is not None
    erasure = Erasure(tombstone.brain, Tombstone.Kind.TEXT, text=text)
    erasure.spares_personal_claims = tombstone.spared_personal_claims
    run_erasers(_actor(tombstone, tombstone.brain), erasure)


def _all_texts() -> Iterator[str]:
    """Yield the text of every table but the search index, which only repeats the others."""
    models = [model for model in apps.get_models() if model not in (Posting, TermCount)]
    yield from texts_of(*(model._base_manager.all() for model in models if not model._meta.proxy))
    yield from whole_texts(Source.objects.all()).values_list("whole", flat=True).iterator(20)


def _actor(tombstone: Tombstone, brain: Brain) -> Actor:
    """Return who erased, with their rights then. A user newer than the data wrote none of it."""
    role = Role.MANAGER if tombstone.by_manager else Role.WRITER
    return Actor(tombstone.user or User(pk=0), brain, role, Surface.SERVER, personal_brain=None)
