"""Where a string occurs in a Brain: in each declared column, and across a source's passages."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from django.contrib.postgres.aggregates import StringAgg
from django.db.models import F, Model, QuerySet

from brains.actors import Actor
from brains.blotting import MARK, holding, matches_in, may_hold, pattern_of
from brains.models import Brain
from brains.tables import Table, erasable_tables, tables
from memory.access import visible_sources
from memory.models import Passage, Source

_CONTEXT = 60
_LONGEST_SHOWN = 120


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
