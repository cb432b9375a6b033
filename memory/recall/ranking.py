"""Fusing the channels' scores, and deciding what is relevant at all."""

from collections.abc import Collection
from typing import NamedTuple

from django.db.models import QuerySet

from memory.models import Entry
from memory.recall import embedding
from memory.recall.keyword import KeywordMatch, search_keywords
from memory.recall.schemas import Channel
from memory.recall.semantic import search_meaning

_KEYWORD_SHARE = 0.3
# With the default model, unrelated texts seldom come closer than this.
_RELATED = 0.30
_LOOSELY_RELATED = 0.15


class Ranked(NamedTuple):
    entry_id: int
    scores: dict[str, float]


def rank(
    entries: QuerySet[Entry], brain_ids: list[int], query: str, channels: Collection[Channel]
) -> list[Ranked]:
    """The relevant ones of the given entries, best first."""
    keywords = search_keywords(entries, brain_ids, query) if Channel.KEYWORD in channels else {}
    embedder = embedding.current() if Channel.SEMANTIC in channels else None
    cosines = search_meaning(entries, embedder, query, also=keywords) if embedder else {}

    best_keyword = max((match.score for match in keywords.values()), default=1.0)
    best_cosine = max([_RELATED, *cosines.values()])
    ranked = []
    for entry_id in keywords.keys() | cosines.keys():
        match, cosine = keywords.get(entry_id), cosines.get(entry_id)
        if not _is_relevant(match, cosine, on_topic=best_cosine > _RELATED):
            continue
        by_words = match.score / best_keyword if match else 0.0
        # An entry that is not embedded yet is judged by its words alone.
        by_meaning = by_words if cosine is None else cosine / best_cosine
        scores = {
            "total": _KEYWORD_SHARE * by_words + (1 - _KEYWORD_SHARE) * by_meaning,
            Channel.KEYWORD.value: match.score if match else 0.0,
            Channel.SEMANTIC.value: cosine or 0.0,
        }
        ranked.append(Ranked(entry_id, scores))
    return sorted(ranked, key=lambda row: (row.scores["total"], row.entry_id), reverse=True)


def _is_relevant(match: KeywordMatch | None, cosine: float | None, *, on_topic: bool) -> bool:
    if cosine is None or cosine > _RELATED:
        return True
    if match is None:
        return False
    return match.has_identifier or match.coverage > 0.5 or (on_topic and cosine > _LOOSELY_RELATED)
