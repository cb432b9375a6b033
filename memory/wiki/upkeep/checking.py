"""Check pages against the code that has gone, in jobs.

A page is checked when it is saved, and when a snapshot removes something that it names. Both are
found through an index, by the keys of the names.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from posixpath import basename

from django.db import transaction
from django.db.models import Q, QuerySet
from django_q.tasks import async_task

from memory.models import File, Mark, Page, Passage, Removal, Symbol, Upkeep
from memory.models.upkeep import last_part
from memory.wiki.locks import lock_wiki
from memory.wiki.upkeep.mentions import Mention, mentions_in

MOST_MARKS = 100
_PAGES_PER_JOB = 100


class _Code:
    """The names that a Brain's snapshots have now. A job reads them once, and only if needed."""

    def __init__(self, brain_id: int) -> None:
        self._files = File.objects.filter(tree__brain=brain_id, tree__repository__isnull=False)

    def has(self, mention: Mention) -> bool:
        if mention.is_symbol:
            return mention.bare_name in self._symbols
        return any(map(mention.fits, self._paths[mention.bare_name]))

    @cached_property
    def _paths(self) -> defaultdict[str, list[str]]:
        paths = defaultdict(list)
        for path in self._files.values_list("path", flat=True):
            paths[basename(path)].append(path)
        return paths

    @cached_property
    def _symbols(self) -> set[str]:
        """What is defined or imported anywhere: a method may be inherited, a name passed on."""
        defined = Symbol.objects.filter(file__in=self._files).values_list("name", flat=True)
        imports = self._files.values_list("specifiers", flat=True)
        return {*map(last_part, defined), *(last_part(name) for each in imports for name in each)}


def request_check(page: Page) -> None:
    """Queue the check of a page whose text has changed."""
    # A job that has yet to finish another page will come to this one too.
    if not due_pages().filter(page__brain=page.brain_id).exists():
        async_task("memory.tasks.check_pages", page.brain_id)
    Upkeep.objects.bulk_create(
        [Upkeep(page_id=page.pk, awaits_check=True)],
        update_conflicts=True,
        unique_fields=["page"],
        update_fields=["awaits_check"],
    )


def carry_marks(page: Page) -> None:
    """Check a marked page's new revision at once, or it would look mended until the job ran."""
    if page.marks.exists():
        _check(Upkeep.objects.get(page=page), _Code(page.brain_id))


def request_what_is_due() -> None:
    for brain_id in set(new_removals().values_list("tree__brain", flat=True)):
        async_task("memory.tasks.check_removals", brain_id)
    for brain_id in set(due_pages().values_list("page__brain", flat=True)):
        async_task("memory.tasks.check_pages", brain_id)


def due_pages() -> QuerySet[Upkeep]:
    return Upkeep.objects.filter(awaits_check=True)


def new_removals() -> QuerySet[Removal]:
    return Removal.objects.filter(state=Removal.State.NEW)


def check_removals(brain_id: int) -> None:
    """Check the pages that name what has just gone, and marked ones, whose code may be back."""
    with transaction.atomic():
        lock_wiki(brain_id)
        keys = dict(new_removals().filter(tree__brain=brain_id).values_list("pk", "key"))
        marked = Mark.objects.filter(removal__tree__brain=brain_id).values("page")
        is_affected = Q(mentions__overlap=list(set(keys.values()))) | Q(page__in=marked)
        Upkeep.objects.filter(is_affected, page__brain=brain_id).update(awaits_check=True)
        Removal.objects.filter(pk__in=keys).update(state=Removal.State.SETTLED)
    check_pages(brain_id)


def check_pages(brain_id: int) -> None:
    """Check some of the pages that are due, and leave the rest to another job."""
    due = due_pages().filter(page__brain=brain_id).select_related("page__source__page_revision")
    code = _Code(brain_id)
    for _ in range(_PAGES_PER_JOB):
        with transaction.atomic():
            lock_wiki(brain_id)
            if (upkeep := due.first()) is None:
                return
            _check(upkeep, code)
    async_task("memory.tasks.check_pages", brain_id)


def place_mark(mark: Mark, passages: Sequence[Passage]) -> bool:
    """Point a mark at its quote, however that is wrapped. Return False if no passage has it."""
    pattern = re.compile(r"\s+".join(map(re.escape, mark.quote.split())) + r"(?!\w)")
    for passage in passages:
        if found := pattern.search(passage.text):
            mark.passage = passage
            mark.line = (passage.line or 1) + passage.text.count("\n", 0, found.start())
            return True
    return False


def _check(upkeep: Upkeep, code: _Code) -> None:
    page = upkeep.page
    passages = list(page.source.passages.all())
    mentions = mentions_in(page.source.title, page.source.page_revision.text)
    upkeep.mentions, upkeep.awaits_check = sorted({each.key for each in mentions}), False
    upkeep.save(update_fields=["mentions", "awaits_check"])

    page.marks.filter(claim=None).delete()
    starts = [passage.line or 1 for passage in passages]
    marks: dict[object, Mark] = {}
    for mention, removal in _gone(upkeep, mentions, code) if passages else ():
        passage = passages[max(bisect_right(starts, mention.line) - 1, 0)]
        mark = Mark(page=page, passage=passage, line=mention.line, quote=mention.name)
        mark.removal = removal
        marks.setdefault((passage.pk, removal.pk), mark)
    Mark.objects.bulk_create(list(marks.values())[:MOST_MARKS])
    # A dispute whose words have gone stays with its old revision, in case that is restored.
    for dispute in page.marks.exclude(claim=None):
        if place_mark(dispute, passages):
            dispute.save(update_fields=["passage", "line"])


def _gone(
    upkeep: Upkeep, mentions: Sequence[Mention], code: _Code
) -> Iterator[tuple[Mention, Removal]]:
    removals = Removal.objects.filter(tree__brain=upkeep.page.brain_id, key__in=upkeep.mentions)
    by_key = defaultdict(list)
    for removal in removals.exclude(state=Removal.State.PENDING).order_by("path", "symbol", "pk"):
        by_key[removal.key].append(removal)
    for mention in mentions:
        meant = list(filter(mention.means, by_key[mention.key]))
        is_dismissed = any(each.pk in upkeep.dismissed for each in meant)
        if meant and not (is_dismissed or code.has(mention)):
            yield mention, meant[0]
