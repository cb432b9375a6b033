"""The keyword channel: BM25 over the postings table."""

import math
from typing import NamedTuple

from django.db.models import Avg, Case, Count, F, FloatField, Q, QuerySet, Sum, Value, When

from memory.language.terms import EXACT, terms_of
from memory.models import Entry, Posting

_K1, _B = 1.2, 0.6
_MOST_TERMS = 32
_CANDIDATES = 200


class KeywordMatch(NamedTuple):
    score: float
    coverage: float
    has_identifier: bool


def search_keywords(
    entries: QuerySet[Entry], brain_ids: list[int], query: str
) -> dict[int, KeywordMatch]:
    """Score the given entries. Statistics come from them alone, so hidden text affects nothing."""
    terms = set(terms_of(query))
    postings = Posting.objects.filter(brain__in=brain_ids, entry__in=entries, term__in=terms)
    counts = dict(postings.values_list("term").annotate(Count("entry")))
    if not counts:
        return {}
    corpus = entries.aggregate(size=Count("pk"), length=Avg("length"))
    rarest = sorted(counts, key=lambda term: (counts[term], term))[:_MOST_TERMS]
    weight = Case(
        *(When(term=term, then=Value(_idf(counts[term], corpus["size"]))) for term in rarest),
        output_field=FloatField(),
    )
    damping = _K1 * (1 - _B + _B * F("entry__length") / (corpus["length"] or 1.0))
    rows = (
        postings.filter(term__in=rarest)
        .values_list("entry")
        .annotate(
            score=Sum(weight * F("frequency") * (_K1 + 1) / (F("frequency") + damping)),
            matched=Count("term"),
            identifiers=Count("term", filter=Q(term__startswith=EXACT)),
        )
        .order_by("-score", "-entry_id")[:_CANDIDATES]
    )
    return {
        entry: KeywordMatch(score, matched / min(len(terms), _MOST_TERMS), identifiers > 0)
        for entry, score, matched, identifiers in rows
    }


def _idf(containing: int, total: int) -> float:
    return math.log(1 + (total - containing + 0.5) / (containing + 0.5))
