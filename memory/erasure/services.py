"""Where a string occurs in a Brain: in each declared column, and across a source's passages.

Erasing again, from older data, what tombstones say was erased since.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.postgres.aggregates import StringAgg
from django.db.models import F, Model, Q, QuerySet

from brains.core.actors import Actor, Right, Surface
from brains.core.errors import Invalid
from brains.erasure.fingerprints import print_of, recover, texts_of, unseal_prints
from brains.erasure.services import (
    MARK,
    Erasure,
    erase,
    holding,
    matches_in,
    may_hold,
    pattern_of,
    record_erasure,
    run_erasers,
)
from brains.erasure.tables import Table, erasable_tables, tables
from brains.models import Brain, Role, Tombstone
from brains.services.brains import remove_brain
from memory.access import access_claim, access_source, visible_sources
from memory.erasure import schemas
from memory.models import Claim, Embedding, Passage, Posting, Source, TermCount
from memory.search.index import merge_term_counts

_MATCHES_SHOWN = 50

_CONTEXT = 60
_LONGEST_SHOWN = 120


def erase_claim(actor: Actor, payload: schemas.EraseInput) -> schemas.ErasedOutput:
    claim = access_claim(actor, payload.id)
    if claim.author_id != actor.user.pk:
        actor.require(Right.MANAGE)
    return _erase(actor, Erasure(claim.brain, Tombstone.Kind.CLAIM, {claim.pk}), payload.preview)


def erase_source(actor: Actor, payload: schemas.EraseSourceInput) -> schemas.ErasedOutput:
    source = access_source(actor, payload.id)
    if source.author_id != actor.user.pk:
        actor.require(Right.MANAGE)
    return _erase(actor, Erasure(source.brain, Tombstone.Kind.SOURCE, {source.pk}), payload.preview)


def erase_text(actor: Actor, payload: schemas.EraseTextInput) -> schemas.ErasedOutput:
    if payload.text.casefold() in MARK:
        raise Invalid(f"text: That is part of the mark {MARK}, which erasure itself leaves.")
    literal, personal = payload.text, actor.personal_brain
    matches = list({m.subject: m for m in find_readable(actor, actor.brain, literal)}.values())
    counts = Counter(match.table.counted_as for match in matches)
    counts["vectors"] = _count_vectors(matches)
    erasure = Erasure(actor.brain, Tombstone.Kind.TEXT, text=literal)
    # The excerpts of a real erasure would hand the text back, to be logged or stored.
    shown = [_describe(match) for match in matches[:_MATCHES_SHOWN]] if payload.preview else []
    if not payload.preview:
        spellings = (match.found[0] for match in find_all(actor.brain, literal))
        distinct = {" ".join(each.split()).lower(): each for each in (literal, *spellings)}
        erasure.prints = [print_of(spelling) for spelling in distinct.values()]
        run_erasers(actor, erasure)
    erasure.counts = counts
    record_erasure(actor, erasure, preview=payload.preview)
    elsewhere = (
        find_readable(actor, personal, literal) if personal and personal != actor.brain else ()
    )
    return schemas.ErasedOutput(
        preview=payload.preview, matches=shown, in_personal_brain=any(elsewhere), **counts
    )


class Match(NamedTuple):
    table: Table
    row: Any
    found: re.Match[str]

    @property
    def subject(self) -> Model:
        """What it counts as. Two revisions of a page are one page."""
        row: Model = getattr(self.row, self.table.shown_as) if self.table.shown_as else self.row
        return row

    @property
    def excerpt(self) -> tuple[str, str, str]:
        text, (start, end) = self.found.string, self.found.span()
        shown = self.found[0][:_LONGEST_SHOWN] + "…" * (end - start > _LONGEST_SHOWN)
        return text[max(0, start - _CONTEXT) : start], shown, text[end : end + _CONTEXT]


def _count_vectors(matches: list[Match]) -> int:
    passages, claims = ([m.row for m in matches if isinstance(m.row, k)] for k in (Passage, Claim))
    return Embedding.objects.filter(
        Q(entry__passage__in=passages) | Q(entry__claim__in=claims)
    ).count()


def _describe(match: Match) -> schemas.MatchOutput:
    before, text, after = match.excerpt
    page: Any = next(
        (
            each
            for each in (match.subject, getattr(match.row, "claim", None))
            if hasattr(each, "get_absolute_url")
        ),
        None,
    )
    return schemas.MatchOutput(
        kind=str(match.subject._meta.verbose_name),
        before=before,
        text=text,
        after=after,
        url=settings.PUBLIC_URL + page.get_absolute_url() if page else None,
    )


def _erase(actor: Actor, erasure: Erasure, preview: bool) -> schemas.ErasedOutput:
    erase(actor, erasure, preview=preview)
    return schemas.ErasedOutput(preview=preview, **erasure.counts)


def find_all(brain: Brain, literal: str) -> Iterator[Match]:
    for table in erasable_tables():
        yield from _in_rows(table, table.rows_of(brain), literal)
    yield from _across_passages(brain.sources.all(), literal)


def find_readable(actor: Actor, brain: Brain, literal: str) -> Iterator[Match]:
    """Only in what the actor may read, so that no answer confirms a guess at anything else."""
    for table in erasable_tables():
        if table.counted_as:
            rows = table.rows_of(brain)
            yield from _in_rows(
                table, rows.filter(table.readable(actor)) if table.readable else rows, literal
            )
    yield from _across_passages(visible_sources(actor).filter(brain=brain), literal)


def blot_out_across_passages(sources: QuerySet[Source], literal: str) -> list[Passage]:
    """Erase the parts of each occurrence that no one passage holds whole."""
    changed = {}
    for passages, parts in _split_occurrences(sources, literal):
        # From the end, so that the earlier positions still hold.
        for index, start, end, _ in reversed(parts):
            passage = changed[passages[index].pk] = passages[index]
            passage.text = passage.text[:start] + MARK + passage.text[end:]
    Passage.objects.bulk_update(changed.values(), ["text"])
    return list(changed.values())


def whole_texts(sources: QuerySet[Source]) -> QuerySet[Any]:
    """Return each source's id with its passages, joined by line breaks, as `whole`."""
    passages = Passage.objects.filter(source__in=sources).order_by().values("source")
    return passages.annotate(whole=StringAgg("text", "\n", order_by="position"))


def _in_rows(table: Table, rows: QuerySet[Any], literal: str) -> Iterator[Match]:
    for row in holding(rows, literal):
        yield from (
            Match(table, row, each) for each in matches_in(row, literal, *table.erased.split())
        )


def _across_passages(sources: QuerySet[Source], literal: str) -> Iterator[Match]:
    for passages, parts in _split_occurrences(sources, literal):
        yield from (
            Match(tables()[Passage], passages[index], found) for index, _, _, found in parts
        )


def _split_occurrences(
    sources: QuerySet[Source], literal: str
) -> Iterator[tuple[Sequence[Passage], list[tuple[int, int, int, re.Match[str]]]]]:
    """Yield a source's passages, and the place in them of each part of a split occurrence."""
    likely = whole_texts(sources).filter(may_hold(F("whole"), literal))
    for source_id in list(likely.values_list("source", flat=True)):
        passages = list(Passage.objects.filter(source=source_id))
        starts = [0, *accumulate(len(passage.text) + 1 for passage in passages)]
        parts = []
        for found in pattern_of(literal).finditer("\n".join(each.text for each in passages)):
            first, last = (bisect_right(starts, at) - 1 for at in (found.start(), found.end() - 1))
            for index in range(first, last + 1) if first != last else ():
                start = starts[index]
                parts.append((index, max(0, found.start() - start), found.end() - start, found))
        yield passages, parts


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
    merge_term_counts()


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
    models = [model for model in apps.get_models() if model not in (Posting, TermCount)]
    yield from texts_of(*(model._base_manager.all() for model in models if not model._meta.proxy))
    yield from whole_texts(Source.objects.all()).values_list("whole", flat=True).iterator(20)


def _actor(tombstone: Tombstone, brain: Brain) -> Actor:
    """With the rights of that time. A user who is newer than the data wrote none of it."""
    role = Role.MANAGER if tombstone.by_manager else Role.WRITER
    return Actor(tombstone.user or User(pk=0), brain, role, Surface.SERVER, personal_brain=None)
