"""Find a string, erase it or a claim or a source, and replay erasures on older data.

The rows themselves are changed by each app's eraser. This app's is `eraser`.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from django.apps import apps
from django.contrib.auth.models import User
from django.contrib.postgres.aggregates import StringAgg
from django.db.models import Func, Model, OuterRef, Q, QuerySet, Subquery, TextField
from django.db.models.functions import Concat

from brains.core.actors import Actor, Right, Surface
from brains.core.errors import invalid_argument
from brains.erasure.fingerprints import (
    decrypt_fingerprints,
    fingerprint_of,
    recover_strings,
    texts_of,
)
from brains.erasure.redaction import (
    MARK,
    matches_in,
    may_contain,
    pattern_of,
    redact_rows,
    rows_containing,
)
from brains.erasure.services import Erasure, erase, record_erasure, run_erasers
from brains.erasure.tables import Table, erasable_tables, tables
from brains.models import Brain, Role, Tombstone
from brains.services.deletion import remove_brain
from memory.access import access_claim, access_source, visible_sources
from memory.erasure import schemas
from memory.links import link_to
from memory.models import Claim, Embedding, Passage, Posting, Source, TermCount
from memory.search.index import merge_term_counts

_MATCHES_SHOWN = 50
_CONTEXT = 60
_LONGEST_SHOWN = 120
_SAVED_AT_ONCE = 200
_WHOLE_TEXT = StringAgg("text", "\n", order_by="position")


class Match(NamedTuple):
    table: Table
    row: Any
    found: re.Match[str]

    @property
    def subject(self) -> Model:
        """The row that it is counted as. Two revisions of a page are one page."""
        row: Model = getattr(self.row, self.table.shown_as) if self.table.shown_as else self.row
        return row


class _Search:
    """The occurrences of a string in one Brain."""

    def __init__(self, brain: Brain, literal: str) -> None:
        self._brain, self._literal = brain, literal
        self._sources = _likely_sources(brain.sources.all(), literal)

    def everywhere(self) -> Iterator[Match]:
        for table in erasable_tables():
            yield from self._in_rows(table, Q())
        yield from self._across_passages(self._sources)

    def readable_by(self, actor: Actor) -> Iterator[Match]:
        """Yield those in what the actor may read, so that no answer confirms other guesses."""
        for table in erasable_tables():
            if table.counted_as:
                yield from self._in_rows(table, table.readable(actor) if table.readable else Q())
        yield from self._across_passages(self._sources & visible_sources(actor))

    def _in_rows(self, table: Table, only: Q) -> Iterator[Match]:
        rows = table.rows_of(self._brain).filter(only)
        if table.model is Passage:
            rows = rows.filter(source__in=self._sources)
        for row in rows_containing(rows, self._literal):
            for found in matches_in(row, self._literal, *table.erased.split()):
                yield Match(table, row, found)

    def _across_passages(self, sources: QuerySet[Source]) -> Iterator[Match]:
        for passage, _, found in _split_occurrences(sources, self._literal):
            yield Match(tables()[Passage], passage, found)


def redact_passages(sources: QuerySet[Source], literal: str) -> set[Passage]:
    """Redact a string from the sources' passages, even where it spans some. Return those."""
    likely, split = _likely_sources(sources, literal), set()
    # From the end, so that the earlier positions still hold.
    for passage, part, _ in reversed(list(_split_occurrences(likely, literal))):
        passage.text = passage.text[: part.start] + MARK + passage.text[part.stop :]
        split.add(passage)
    Passage.objects.bulk_update(split, ["text"], batch_size=_SAVED_AT_ONCE)
    return split.union(redact_rows(Passage.objects.filter(source__in=likely), literal))


def _likely_sources(sources: QuerySet[Source], literal: str) -> QuerySet[Source]:
    """Select the sources whose passages may hold the string, in any column or between them.

    Passages are most of a Brain. This reads them once, so that later steps read only a few.
    """
    others = [name for name in tables()[Passage].erased.split() if name != "text"]
    labels = StringAgg(Func(*others, function="concat", output_field=TextField()), "")
    passages = Passage.objects.filter(source=OuterRef("pk")).order_by().values("source")
    content = passages.values(content=Concat(_WHOLE_TEXT, labels, output_field=TextField()))
    likely = sources.filter(may_contain(Subquery(content), literal))
    return Source.objects.filter(pk__in=list(likely.values_list("pk", flat=True)))


def _split_occurrences(
    sources: QuerySet[Source], literal: str
) -> Iterator[tuple[Passage, slice, re.Match[str]]]:
    """Yield each part of an occurrence that spans passages, with its place in its passage."""
    for source_id in list(sources.values_list("pk", flat=True)):
        passages = list(Passage.objects.filter(source=source_id))
        starts = [0, *accumulate(len(passage.text) + 1 for passage in passages)]
        for found in pattern_of(literal).finditer("\n".join(each.text for each in passages)):
            first, last = (bisect_right(starts, at) - 1 for at in (found.start(), found.end() - 1))
            for index in range(first, last + 1) if first != last else ():
                part = slice(max(0, found.start() - starts[index]), found.end() - starts[index])
                yield passages[index], part, found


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
        raise invalid_argument(
            "text", f"That is part of the mark {MARK}, which erasure itself leaves."
        )
    literal = payload.text
    search = _Search(actor.brain, literal)
    matches = list({match.subject: match for match in search.readable_by(actor)}.values())
    counts = Counter(match.table.counted_as for match in matches)
    passages, claims = ([m.row for m in matches if isinstance(m.row, k)] for k in (Passage, Claim))
    is_matched = Q(entry__passage__in=passages) | Q(entry__claim__in=claims)
    counts["vectors"] = Embedding.objects.filter(is_matched).count()
    erasure = Erasure(actor.brain, Tombstone.Kind.TEXT, text=literal)
    # The excerpts of a real erasure would hand the text back, to be logged or stored.
    shown = [_describe(match) for match in matches[:_MATCHES_SHOWN]] if payload.preview else []
    if not payload.preview:
        spellings = (match.found[0] for match in search.everywhere())
        distinct = {" ".join(each.split()).lower(): each for each in (literal, *spellings)}
        erasure.fingerprints = [fingerprint_of(spelling) for spelling in distinct.values()]
        run_erasers(actor, erasure)
    erasure.counts = counts
    record_erasure(actor, erasure, preview=payload.preview)
    personal = actor.personal_brain if actor.personal_brain != actor.brain else None
    elsewhere = _Search(personal, literal).readable_by(actor) if personal else ()
    return schemas.ErasedOutput(
        preview=payload.preview, matches=shown, in_personal_brain=any(elsewhere), **counts
    )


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
    models = [model for model in apps.get_models() if model not in (Posting, TermCount, Embedding)]
    yield from texts_of(*(model._base_manager.all() for model in models if not model._meta.proxy))
    wholes = Passage.objects.order_by().values("source").annotate(whole=_WHOLE_TEXT)
    yield from wholes.values_list("whole", flat=True).iterator(20)


def _actor(tombstone: Tombstone, brain: Brain) -> Actor:
    """Return who erased, with their rights then. A user newer than the data wrote none of it."""
    role = Role.MANAGER if tombstone.by_manager else Role.WRITER
    return Actor(tombstone.user or User(pk=0), brain, role, Surface.SERVER, personal_brain=None)
