"""Asks the Brain each query at each threshold, and scores the answers."""

from argparse import Namespace
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

from recollect_client._commands.evaluate.queries import Query, comparable
from recollect_client._commands.output import short_id
from recollect_client._local.callers import Reader
from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import show_progress

# The largest that the server takes, so that only the limit cuts a result.
_BUDGET_BYTES = 1_000_000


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


class Report(NamedTuple):
    connection: Connection
    limit: int
    sweep: list[Scores]
    current: float
    best: float | None
    # At the current threshold.
    results: list[Result]

    @property
    def off_topic(self) -> int:
        return sum(not result.query.relevant for result in self.results)

    @property
    def misses(self) -> list[Result]:
        return [result for result in self.results if result.is_miss]


def evaluate(queries: list[Query], options: Namespace) -> Report:
    brain = Reader()
    current = float(brain.call("policy.inspect_recall")["threshold"])
    thresholds = sorted({current, *options.thresholds})
    results: dict[float, list[Result]] = {threshold: [] for threshold in thresholds}
    try:
        for number, query in enumerate(queries, 1):
            show_progress(f"Query {number} of {len(queries)}")
            for threshold, so_far in results.items():
                so_far.append(_ask(brain, query, threshold, options))
    finally:
        show_progress("")
    sweep = [_score(threshold, judged) for threshold, judged in results.items()]
    best = _best_threshold(sweep, current)
    return Report(brain.connection, options.limit, sweep, current, best, results[current])


def _ask(brain: Reader, query: Query, threshold: float, options: Namespace) -> Result:
    try:
        answer = brain.call(
            "memory.recall",
            query=query.text,
            threshold=threshold,
            limit=options.limit,
            budget_bytes=_BUDGET_BYTES,
            repository=options.repository,
            environment=options.environment,
        )
    except RecollectError as error:
        raise RecollectError(error.code, f"At the query of line {query.line}: {error}") from error
    matched = [query.relevant & _labels_of(item) for item in answer["items"]]
    returned = [item["id"] for item in answer["items"]]
    return Result(query, returned, list(map(bool, matched)), query.relevant.difference(*matched))


def _score(threshold: float, results: list[Result]) -> Scores:
    labelled = [result for result in results if result.query.relevant]
    return Scores(
        threshold,
        recall=_mean([1 - len(each.missing) / len(each.query.relevant) for each in labelled]),
        precision=_mean([hit for result in results for hit in result.hits]),
        mrr=_mean([1 / (each.hits.index(True) + 1) if any(each.hits) else 0 for each in labelled]),
        off_topic_silent=_mean([not each.returned for each in results if not each.query.relevant]),
        mean_items=_mean([len(result.returned) for result in results]),
    )


def _best_threshold(sweep: list[Scores], current: float) -> float | None:
    """Return the best threshold, or None if no threshold finds any labelled item."""
    if not any(scores.recall for scores in sweep):
        return None
    top = max(map(_f_score, sweep))
    tied = [scores.threshold for scores in sweep if _f_score(scores) == top]
    # The middle of a plateau leaves the most room for queries that the file lacks.
    return current if current in tied else tied[(len(tied) - 1) // 2]


def _f_score(scores: Scores) -> float:
    """Return the harmonic mean of recall and quietness, so that giving up one never wins."""
    quietness = scores.precision if scores.off_topic_silent is None else scores.off_topic_silent
    return round(harmonic_mean([scores.recall or 0, quietness or 0]), 6)


def _labels_of(item: dict[str, Any]) -> set[str]:
    """Return the labels that an item matches: its id, and its citations' sources and refs."""
    cited = [citation[field] for citation in item["citations"] for field in ("source", "ref")]
    ids = filter(None, [item["id"], *(citation["source"] for citation in item["citations"])])
    return {comparable(name) for name in (item["id"], *cited, *map(short_id, ids)) if name}


def _mean(values: list[float]) -> float | None:
    return round(fmean(values), 4) if values else None
