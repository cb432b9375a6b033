"""Find a string in a Brain: in each declared column, and across a source's passages."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from django.contrib.postgres.aggregates import StringAgg
from django.db.models import F, Model, QuerySet

from brains.core.actors import Actor
from brains.erasure.redaction import MARK, matches_in, may_contain, pattern_of, rows_containing
from brains.erasure.tables import Table, erasable_tables, tables
from brains.models import Brain
from memory.access import visible_sources
from memory.models import Passage, Source


class Match(NamedTuple):
    table: Table
    row: Any
    found: re.Match[str]

    @property
    def subject(self) -> Model:
        """The row that it is counted as. Two revisions of a page are one page."""
        row: Model = getattr(self.row, self.table.shown_as) if self.table.shown_as else self.row
        return row


def find_all(brain: Brain, literal: str) -> Iterator[Match]:
    for table in erasable_tables():
        yield from _in_rows(table, table.rows_of(brain), literal)
    yield from _across_passages(brain.sources.all(), literal)


def find_readable(actor: Actor, brain: Brain, literal: str) -> Iterator[Match]:
    """Yield the matches in what the actor may read, so that no answer confirms other guesses."""
    for table in erasable_tables():
        if table.counted_as:
            rows = table.rows_of(brain)
            readable = rows.filter(table.readable(actor)) if table.readable else rows
            yield from _in_rows(table, readable, literal)
    yield from _across_passages(visible_sources(actor).filter(brain=brain), literal)


def redact_across_passages(sources: QuerySet[Source], literal: str) -> set[Passage]:
    """Redact the occurrences that no one passage holds whole. Return the changed passages."""
    changed = set()
    # From the end, so that the earlier positions still hold.
    for passage, part, _ in reversed(list(_split_occurrences(sources, literal))):
        passage.text = passage.text[: part.start] + MARK + passage.text[part.stop :]
        changed.add(passage)
    Passage.objects.bulk_update(changed, ["text"])
    return changed


def whole_texts(sources: QuerySet[Source]) -> QuerySet[Any]:
    """Return each source's id with its passages, joined by line breaks, as `whole`."""
    passages = Passage.objects.filter(source__in=sources).order_by().values("source")
    return passages.annotate(whole=StringAgg("text", "\n", order_by="position"))


def _in_rows(table: Table, rows: QuerySet[Any], literal: str) -> Iterator[Match]:
    for row in rows_containing(rows, literal):
        for found in matches_in(row, literal, *table.erased.split()):
            yield Match(table, row, found)


def _across_passages(sources: QuerySet[Source], literal: str) -> Iterator[Match]:
    for passage, _, found in _split_occurrences(sources, literal):
        yield Match(tables()[Passage], passage, found)


def _split_occurrences(
    sources: QuerySet[Source], literal: str
) -> Iterator[tuple[Passage, slice, re.Match[str]]]:
    """Yield each part of an occurrence that spans passages, with its place in its passage."""
    likely = whole_texts(sources).filter(may_contain(F("whole"), literal))
    for source_id in list(likely.values_list("source", flat=True)):
        passages = list(Passage.objects.filter(source=source_id))
        starts = [0, *accumulate(len(passage.text) + 1 for passage in passages)]
        for found in pattern_of(literal).finditer("\n".join(each.text for each in passages)):
            first, last = (bisect_right(starts, at) - 1 for at in (found.start(), found.end() - 1))
            for index in range(first, last + 1) if first != last else ():
                part = slice(max(0, found.start() - starts[index]), found.end() - starts[index])
                yield passages[index], part, found
