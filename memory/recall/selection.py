"""From a ranking to the items of an answer, none of which repeats another."""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from brains.actors import Actor
from memory.language.terms import terms_of
from memory.models import Origin, Source
from memory.recall.curated import without_echoes, without_quotes
from memory.recall.focus import without_overridden
from memory.recall.items import Found, load_candidates
from memory.recall.pool import Candidate
from memory.recall.ranking import Ranking
from memory.recall.schemas import Cut


class Selection(NamedTuple):
    found: dict[Candidate, Found]
    matches: int  # With those that the limit cut.


def select(
    actor: Actor, ranking: Ranking, limit: int, *, received: Collection[UUID | int] | None = None
) -> Selection:
    """A hook passes `received`: the ids of claims and passages that the agent already has.

    It gets each text once. A direct recall also names each further source that holds the text,
    though of the same passage in several files it shows only the best.
    """
    _cut_received(ranking.candidates, received or ())
    _cut_copies(ranking.candidates)
    had = [each for each in ranking.candidates if each.cut is Cut.DELIVERED_BEFORE][:limit]
    relevant = [each for each in ranking.candidates if not each.cut]
    # Any passage that a claim cites may fall away, so as many more are loaded.
    spare = sum(bool(each.cited_by) for each in relevant[: 2 * limit])
    loaded = load_candidates(actor, [*relevant[: limit + spare], *had])
    if not ranking.shows_the_past:
        _cut_echoes(actor, loaded, ranking)
    kept = {row.item.id for row in without_overridden(list(loaded.values()), ranking.focus)}
    for each, row in loaded.items():
        each.cut = each.cut if row.item.id in kept else Cut.ELSEWHERE
    relevant = [each for each in relevant if not each.cut]
    said = {_gist(loaded[each]) for each in had if each in loaded}
    found: dict[Candidate, Found] = {}
    for candidate in relevant:
        if len(found) == limit or candidate not in loaded:
            candidate.cut = Cut.LIMIT
        elif _gist(loaded[candidate]) in said and (received is not None or not candidate.claim_id):
            candidate.cut = Cut.REPEATS
        elif news := _beyond_claims(loaded[candidate], list(found.values()), ranking):
            found[candidate] = news
            if news.claim or received is not None:
                said.add(_gist(news))
        else:
            candidate.cut = Cut.REPEATS
    matches = sum(each.cut in (None, Cut.LIMIT) for each in relevant)
    return Selection(found, matches + ranking.beyond)


def _gist(found: Found) -> tuple[str, str | None]:
    return " ".join(found.item.text.casefold().split()), found.item.environment


def _cut_received(candidates: Sequence[Candidate], received: Collection[UUID | int]) -> None:
    had = {each.entry_id for each in candidates if (each.claim_id or each.passage_id) in received}
    for each in candidates if had else ():
        if not each.cut and (each.entry_id in had or not had.isdisjoint(each.cited_by)):
            each.cut = Cut.DELIVERED_BEFORE


def _cut_copies(candidates: Sequence[Candidate]) -> None:
    """Keep one copy of a file's passage, and in a search for a title one passage of each page."""
    by_title = any(each.is_titled for each in candidates)
    seen: set[object] = set()
    for each in candidates:
        is_page = by_title and each.source_kind == Source.Kind.PAGE
        key = each.source if is_page else each.text_digest
        if key and each.cut in (None, Cut.DELIVERED_BEFORE):
            if key in seen:
                each.cut = each.cut or Cut.REPEATS
            seen.add(key)


def _cut_echoes(actor: Actor, loaded: dict[Candidate, Found], ranking: Ranking) -> None:
    """Take out of talk and of agents' imports what repeats an ended claim."""
    talk = {
        each: row
        for each, row in loaded.items()
        if row.passage_id and row.item.origin in (Origin.USER, Origin.AGENT)
    }
    texts = [(row.item.text, row.item.repository) for row in talk.values()]
    for (each, row), rest in zip(talk.items(), without_echoes(actor, texts), strict=True):
        if rest != row.item.text:
            loaded[each] = _reduced(row, rest)
            if ranking.question.terms.isdisjoint(terms_of(rest)):
                each.cut = Cut.REPEATS


def _beyond_claims(found: Found, earlier: Sequence[Found], ranking: Ranking) -> Found | None:
    """A passage without what earlier claims quote, if the rest still bears on the query."""
    quotes = [
        citation.quote
        for other in earlier
        if found.passage_id and other.claim and other.claim.trusted_at
        for citation in other.citations
        if citation.passage_id == found.passage_id
    ]
    if not quotes:
        return found
    rest = without_quotes(found.item.text, quotes)
    said = {term for quote in quotes for term in terms_of(quote)}
    if not (ranking.question.terms - said).intersection(terms_of(rest)):
        return None
    return _reduced(found, rest)


def _reduced(found: Found, rest: str) -> Found:
    item = found.item
    citations = [each.model_copy(update={"quote": rest}) for each in item.citations]
    match = item.match if item.match and item.match in rest else None
    changes = {"text": rest, "citations": citations, "match": match}
    return found._replace(item=item.model_copy(update=changes))
