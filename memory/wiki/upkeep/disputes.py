"""Mark the pages that a new claim disputes."""

from collections.abc import Iterator
from uuid import UUID

from django.db import transaction
from django_q.tasks import async_task

from memory.language.comparison import overlap
from memory.language.reversals import Relation, relate, repeats
from memory.language.sentences import content_terms, denies, is_question, is_supposition, sentences
from memory.models import (
    Citation,
    Claim,
    Mark,
    Page,
    PageComparison,
    Passage,
    ReasonCode,
    Source,
    Trait,
    Upkeep,
)
from memory.search.corpus import pages_of
from memory.search.query import Channel, parse_query
from memory.search.ranking import Search, rank
from memory.wiki.locks import lock_wiki
from memory.wiki.markup.parser import parse
from memory.wiki.upkeep.checking import place_mark

_CLAIMS_PER_JOB = 50
_PASSAGES_COMPARED = 8
_LONGEST_SENTENCE = 400
# Stricter than between two claims, since a wiki has many sentences on each subject.
_LEAST_OVERLAP, _FEWEST_SHARED, _MOST_UNSHARED = 0.5, 2, 2
_CLASHES = (Relation.CONTRADICTS, Relation.REVERSES)


def compare_waiting_claims(brain_id: int) -> None:
    """Compare some of the claims that wait, and leave the rest to another job."""
    waiting = PageComparison.objects.filter(claim__brain=brain_id).select_related("claim")
    for _ in range(_CLAIMS_PER_JOB):
        if (comparison := waiting.first()) is None:
            return
        _mark_disputed_pages(comparison.claim)
        comparison.delete()
    async_task("memory.tasks.compare_with_pages", brain_id)


def request_what_is_due() -> None:
    for brain_id in set(PageComparison.objects.values_list("claim__brain", flat=True)):
        async_task("memory.tasks.compare_with_pages", brain_id)


def _mark_disputed_pages(claim: Claim) -> None:
    """Mark what the claim contradicts, and what the claims that it replaced had quoted."""
    if claim.status != Claim.Status.ACTIVE or claim.branch:
        return
    pages = Page.objects.filter(brain=claim.brain_id, deleted_at=None)
    disputed = dict.fromkeys([*_quoted_by_predecessors(claim), *_contradicted(claim)])
    for page_id, quote in disputed:
        with transaction.atomic():
            lock_wiki(claim.brain_id)
            if page := pages.filter(pk=page_id).first():
                _mark(page, claim, quote)


def _mark(page: Page, claim: Claim, quote: str) -> None:
    if Upkeep.objects.filter(page=page, dismissed__contains=[claim.pk]).exists():
        return
    mark = Mark(page=page, claim=claim, quote=quote)
    is_there = place_mark(mark, list(page.source.passages.all()))
    if is_there and not page.marks.filter(claim=claim, passage=mark.passage).exists():
        mark.save()


def _quoted_by_predecessors(claim: Claim) -> Iterator[tuple[UUID, str]]:
    """Yield the pages and words that a replaced claim rested on or disputed, if still at odds."""
    replaced = claim.superseded.filter(status=Claim.Status.SUPERSEDED)
    citations = Citation.objects.filter(
        claim__in=replaced.exclude(reason_code=ReasonCode.RESTATEMENT),
        source__kind=Source.Kind.PAGE,
        is_gone=False,
        is_corrected=False,
    )
    cited = citations.values_list("source__page_revision__page", "quote", "claim__text")
    for page_id, quote, old in cited:
        if _departs(claim.text, old, quote):
            yield page_id, quote
    for page_id, quote in Mark.objects.filter(claim__in=replaced).values_list("page", "quote"):
        if not content_terms(quote) <= content_terms(claim.text) or _clashes(quote, claim.text):
            yield page_id, quote


def _departs(new: str, old: str, quote: str) -> bool:
    """Return whether the new claim drops or contradicts what the old one took from the quote."""
    if relate(old, new) is Relation.RESTATES:
        return False
    taken = content_terms(old) & content_terms(quote)
    return not taken <= content_terms(new) or _clashes(quote, new)


def _contradicted(claim: Claim) -> Iterator[tuple[UUID, str]]:
    if claim.has_trait(Trait.EVENT) or claim.kind == Claim.Kind.PREFERENCE:
        return
    query, channels = parse_query(claim.text), (Channel.EXACT, Channel.KEYWORD)
    search = Search(query=query, limit=_PASSAGES_COMPARED, threshold=0, channels=channels)
    nearest = rank(pages_of(claim.brain_id), search).candidates[:_PASSAGES_COMPARED]
    passages = Passage.objects.filter(
        pk__in=[each.passage_id for each in nearest], source__page__isnull=False
    )
    # A page does not dispute itself.
    own = claim.citations.filter(is_repetition=False, source__isnull=False).values("source")
    for passage in passages.exclude(source__in=own).select_related("source__page"):
        page, statements = passage.source.page, list(_statements(passage.text))
        if not _covers(claim, passage) or any(repeats(each, claim.text) for each in statements):
            continue
        for statement in statements:
            if _is_disputed(statement, claim.text) and _was_written_before(claim, page, statement):
                yield page.pk, statement


def _statements(text: str) -> Iterator[str]:
    for token in parse(text):
        for sentence in sentences(" ".join(token.content.split())) if token.children else ():
            is_asserted = not (is_question(sentence) or is_supposition(sentence))
            if is_asserted and len(sentence) <= _LONGEST_SENTENCE:
                yield sentence


def _covers(claim: Claim, passage: Passage) -> bool:
    """Return whether the passage names the environment and folder that the claim is limited to."""
    words = f"{passage.source.title} {passage.heading} {passage.text}".casefold()
    limits = (claim.environment, claim.folder.rpartition("/")[2])
    return all(limit.casefold() in words for limit in limits)


def _is_disputed(statement: str, claim: str) -> bool:
    """Return whether the claim drops what the statement says, or says it with a detail changed."""
    ours, theirs = content_terms(statement), content_terms(claim)
    if len(ours & theirs) < _FEWEST_SHARED:
        return False
    relation = relate(statement, claim)
    if relation is not Relation.CONTRADICTS:
        return relation is Relation.REVERSES
    # In a longer sentence, a "not" may well be about the rest.
    unshared = ours ^ theirs if denies(statement) != denies(claim) else theirs - ours
    return len(unshared) <= _MOST_UNSHARED and overlap(ours, theirs) >= _LEAST_OVERLAP


def _clashes(statement: str, claim: str) -> bool:
    return relate(statement, claim) in _CLASHES


def _was_written_before(claim: Claim, page: Page, statement: str) -> bool:
    # A correction is dated from what it corrects, so the time of its review counts too.
    said_at = max(claim.valid_from, claim.reviewed_at or claim.valid_from)
    earlier = page.revisions.filter(source__created_at__lte=said_at)
    then = earlier.order_by("source__version").last()
    return then is not None and statement in " ".join(then.text.split())
