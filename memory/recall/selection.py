"""Choose the items of an answer from a ranking, so that none repeats another."""

from collections.abc import Collection, Sequence
from uuid import UUID

from brains.core.actors import Actor
from memory.language.folders import is_within
from memory.language.reversals import Relation, relate
from memory.language.terms import terms_of
from memory.models import Claim, Origin, Source
from memory.recall.items import Hit, load_candidates
from memory.search.candidates import Candidate
from memory.search.curated import without_ended_claims, without_quotes
from memory.search.query import Cut
from memory.search.ranking import Ranking


def select(
    actor: Actor, ranking: Ranking, limit: int, *, received: Collection[UUID | int] | None = None
) -> tuple[dict[Candidate, Hit], int]:
    """Return the best hits, and the number of matches with those past the limit.

    A hook passes `received`, the ids of the claims and passages that the agent has, and gets each
    text once. A direct recall also names each further source that holds the text, though of the
    same passage in several files it shows only the best.
    """
    _cut_received(ranking.candidates, received or ())
    _cut_copies(ranking.candidates)
    had = [each for each in ranking.candidates if each.cut is Cut.DELIVERED_BEFORE][:limit]
    relevant = [each for each in ranking.candidates if not each.cut]
    # Any passage that a claim cites may fall away, so as many more are loaded.
    spare = sum(bool(each.cited_by) for each in relevant[: 2 * limit])
    loaded = load_candidates(actor, [*relevant[: limit + spare], *had])
    if not ranking.shows_the_past:
        _cut_ended_claims(actor, loaded, ranking)
    kept = {hit.item.id for hit in without_overridden(list(loaded.values()), ranking.focus)}
    for each, hit in loaded.items():
        each.cut = each.cut if hit.item.id in kept else Cut.ELSEWHERE
    relevant = [each for each in relevant if not each.cut]
    said = {_text_key(loaded[each]) for each in had if each in loaded}
    selected: dict[Candidate, Hit] = {}
    for candidate in relevant:
        may_repeat = received is None and candidate.claim_id
        if len(selected) == limit or candidate not in loaded:
            candidate.cut = Cut.LIMIT
        elif _text_key(loaded[candidate]) in said and not may_repeat:
            candidate.cut = Cut.REPEATS
        elif rest := _without_quoted(loaded[candidate], list(selected.values()), ranking):
            selected[candidate] = rest
            if rest.claim or received is not None:
                said.add(_text_key(rest))
        else:
            candidate.cut = Cut.REPEATS
    matches = sum(each.cut in (None, Cut.LIMIT) for each in relevant)
    return selected, matches + ranking.more_matches


def without_overridden(hits: Sequence[Hit], focus: Sequence[str]) -> list[Hit]:
    """Leave out the claims that one of a nearer folder contradicts."""
    nearer = [
        hit.claim
        for hit in hits
        if hit.claim and hit.claim.folder and any(is_within(p, hit.claim.folder) for p in focus)
    ]
    return [
        hit
        for hit in hits
        if not (hit.claim and any(_overrides(inner, hit.claim) for inner in nearer))
    ]


def _overrides(inner: Claim, outer: Claim) -> bool:
    is_nearer = inner.folder != outer.folder and is_within(inner.folder, outer.folder)
    return is_nearer and relate(outer.text, inner.text) in (Relation.CONTRADICTS, Relation.REVERSES)


def _text_key(hit: Hit) -> tuple[str, str | None]:
    return " ".join(hit.item.text.casefold().split()), hit.item.environment


def _cut_received(candidates: Sequence[Candidate], received: Collection[UUID | int]) -> None:
    had = {each.entry_id for each in candidates if (each.claim_id or each.passage_id) in received}
    for each in candidates:
        if not each.cut and (each.entry_id in had or not had.isdisjoint(each.cited_by)):
            each.cut = Cut.DELIVERED_BEFORE


def _cut_copies(candidates: Sequence[Candidate]) -> None:
    """Keep one copy of a file's passage, and in a search for a title one passage of each page."""
    by_title = any(each.matches_title for each in candidates)
    seen: set[object] = set()
    for each in candidates:
        is_page = by_title and each.source_kind == Source.Kind.PAGE
        key = each.source if is_page else each.text_digest
        if key and each.cut in (None, Cut.DELIVERED_BEFORE):
            if key in seen:
                each.cut = each.cut or Cut.REPEATS
            seen.add(key)


def _cut_ended_claims(actor: Actor, loaded: dict[Candidate, Hit], ranking: Ranking) -> None:
    """Remove what repeats an ended claim from conversations and from agents' imports."""
    turns = {
        each: hit
        for each, hit in loaded.items()
        if hit.passage_id and hit.item.origin in (Origin.USER, Origin.AGENT)
    }
    texts = [(hit.item.text, hit.item.repository) for hit in turns.values()]
    for (each, hit), rest in zip(turns.items(), without_ended_claims(actor, texts), strict=True):
        if rest != hit.item.text:
            loaded[each] = _with_text(hit, rest)
            if ranking.query.terms.isdisjoint(terms_of(rest)):
                each.cut = Cut.REPEATS


def _without_quoted(hit: Hit, earlier: Sequence[Hit], ranking: Ranking) -> Hit | None:
    """Return a passage without what earlier claims quote, or None if the rest is irrelevant."""
    quotes = [
        citation.quote
        for other in earlier
        if hit.passage_id and other.claim and other.claim.trusted_at
        for citation in other.citations
        if citation.passage_id == hit.passage_id
    ]
    if not quotes:
        return hit
    rest = without_quotes(hit.item.text, quotes)
    said = {term for quote in quotes for term in terms_of(quote)}
    if not (ranking.query.terms - said).intersection(terms_of(rest)):
        return None
    return _with_text(hit, rest)


def _with_text(hit: Hit, text: str) -> Hit:
    citations = [each.model_copy(update={"quote": text}) for each in hit.item.citations]
    match = hit.item.match if hit.item.match and hit.item.match in text else None
    return hit.changed(text=text, citations=citations, match=match)
