"""The exact channel: whole identifiers, the query as a string, and a page's title."""

import re

from django.db.models import Q

from memory.language.terms import EXACT, fold
from memory.recall.corpus import Corpus
from memory.recall.keyword import Statistics
from memory.wiki.slugs import slug_of

# No index holds punctuation or stop words, so this many of the newest entries are read instead.
_ENTRIES_SCANNED = 20_000
_LONGEST_TITLE = 300
# A quantity, a short flag, "and/or" or a brief name such as GitHub may turn up in any text.
_COMMONPLACE = re.compile(r"\d+(?:[.:]\d+)?[a-z]{0,4}|-[a-z]{1,2}|[a-z]{1,3}/[a-z]{1,3}|[a-z]{1,6}")


def is_distinctive(term: str) -> bool:
    return not _COMMONPLACE.fullmatch(term.removeprefix(EXACT))


def search_literal(corpus: Corpus, literal: str, depth: int) -> list[int]:
    """For a query that has no terms, such as `=>` or a lone quotation mark."""
    newest = corpus.entries().order_by("-pk")[:_ENTRIES_SCANNED]
    holds_it = Q(excerpt__icontains=literal) | Q(excerpt="", passage__text__icontains=literal)
    found = corpus.entries().filter(holds_it, pk__in=newest.values("pk"))
    return list(found.order_by("-pk").values_list("pk", flat=True)[:depth])


def search_title(corpus: Corpus, query: str) -> list[int]:
    """The first entry of each page that has the query as its title, or as its address."""
    if len(query) > _LONGEST_TITLE or corpus.only_claims:
        return []
    statement = f"""
        SELECT opening.id FROM memory_page AS page, LATERAL (
            SELECT id FROM memory_entry AS entry
            WHERE source_id = page.source_id AND {corpus.holds("entry")} ORDER BY position LIMIT 1
        ) AS opening
        WHERE page.slug = %(slug)s AND page.deleted_at IS NULL AND page.brain_id = ANY(ARRAY(
            SELECT brain_id FROM memory_shelf WHERE id = ANY(%(searched)s::bigint[])
        ))
    """
    return [entry for (entry,) in corpus.fetch(statement, slug=slug_of(query))]


def identifier_shares(statistics: Statistics) -> dict[str, float]:
    """The query's identifiers, with shares that add up to one. Rare ones count more."""
    idfs = {term: idf for term, idf in statistics.idfs.items() if term.startswith(EXACT)}
    return {term: idf / sum(idfs.values()) for term, idf in idfs.items()}


def holds_literal(text: str, literal: str) -> bool:
    """`PAY-482` is not in `PAY-4821`, but a word may touch one of a script without spaces."""
    if not (text and literal):
        return False
    start = r"(?<!\w)" if literal[:1].isalnum() else ""
    end = r"(?!\w)" if literal[-1:].isalnum() else ""
    return bool(re.search(start + re.escape(literal) + end, fold(text), re.ASCII))
