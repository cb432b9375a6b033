"""Judge what recall returned against the labels."""

from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

from recollect_client._claim_text import short_id
from recollect_client._eval.queries import Query, comparable


class Result(NamedTuple):
    """One query at one threshold."""

    query: Query
    # The ids of the items, best first, and whether each is relevant.
    returned: list[str]
    hits: list[bool]
    missing: frozenset[str]

    @property
    def is_miss(self) -> bool:
        return bool(self.missing if self.query.relevant else self.returned)


class Scores(NamedTuple):
    """All queries at one threshold. A measure with nothing to go on is None."""

    threshold: float
    recall: float | None
    precision: float | None
    mrr: float | None
    off_topic_silent: float | None
    mean_items: float | None


def judge(query: Query, items: list[dict[str, Any]]) -> Result:
    matched = [query.relevant & _names(item) for item in items]
    returned = [item["id"] for item in items]
    return Result(query, returned, list(map(bool, matched)), query.relevant.difference(*matched))


def score(threshold: float, results: list[Result]) -> Scores:
    labelled = [result for result in results if result.query.relevant]
    return Scores(
        threshold,
        recall=_mean([1 - len(each.missing) / len(each.query.relevant) for each in labelled]),
        precision=_mean([hit for result in results for hit in result.hits]),
        mrr=_mean([1 / (each.hits.index(True) + 1) if any(each.hits) else 0 for each in labelled]),
        off_topic_silent=_mean([not each.returned for each in results if not each.query.relevant]),
        mean_items=_mean([len(result.returned) for result in results]),
    )


def best_threshold(sweep: list[Scores], current: float) -> float | None:
    """Return None if no label was ever found, since silence alone is no reason to choose."""
    if not any(scores.recall for scores in sweep):
        return None
    top = max(map(_merit, sweep))
    tied = [scores.threshold for scores in sweep if _merit(scores) == top]
    # The middle of a plateau leaves the most room for queries that the file lacks.
    return current if current in tied else tied[(len(tied) - 1) // 2]


def _merit(scores: Scores) -> float:
    """Harmonic, so that giving up one of the two entirely can never win."""
    restraint = scores.precision if scores.off_topic_silent is None else scores.off_topic_silent
    return round(harmonic_mean([scores.recall or 0, restraint or 0]), 6)


def _names(item: dict[str, Any]) -> set[str]:
    cited = [citation[field] for citation in item["citations"] for field in ("source", "ref")]
    ids = filter(None, [item["id"], *(citation["source"] for citation in item["citations"])])
    return {comparable(name) for name in (item["id"], *cited, *map(short_id, ids)) if name}


def _mean(values: list[float]) -> float | None:
    return round(fmean(values), 4) if values else None
