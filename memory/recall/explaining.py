"""A recall that shows its work, and delivers nothing."""

from brains.actors import Actor
from memory.embeddings import embedding
from memory.recall import schemas
from memory.recall.items import Found, load_candidates
from memory.recall.packing import pack
from memory.recall.pool import Candidate
from memory.recall.selection import select
from memory.recall.services import rank_request

_CUT_SHOWN = 20
_NOTICEABLE = 0.005


def explain(actor: Actor, payload: schemas.RecallInput) -> schemas.ExplainOutput:
    ranking = rank_request(actor, payload)
    found, matches = select(actor, ranking, payload.limit)
    items = [row.item for row in found.values()]
    packed = pack(items, budget=payload.budget_bytes, matches=matches)
    for index, candidate in enumerate(found):
        if index not in packed.kept:
            candidate.cut = schemas.Cut.BUDGET
    others = [each for each in ranking.candidates if each not in found][:_CUT_SHOWN]
    shown = found | load_candidates(actor, others)
    return schemas.ExplainOutput(
        candidates=[_describe(each, shown[each]) for each in ranking.candidates if each in shown],
        considered=len(ranking.candidates),
        threshold=ranking.threshold,
        keyword_only=embedding.why_unavailable(),
        context=packed.context,
        omitted=packed.omitted,
    )


def _describe(candidate: Candidate, found: Found) -> schemas.CandidateOutput:
    return schemas.CandidateOutput(
        item=found.item,
        total=candidate.total,
        scores={channel: candidate.scores[channel] for channel in schemas.Channel},
        signals={
            name: score
            for name, score in candidate.scores.items()
            if name not in list(schemas.Channel) and abs(score) >= _NOTICEABLE
        },
        bm25=sum(candidate.term_scores.values()),
        cosine=candidate.cosine,
        terms=sorted(candidate.term_scores),
        cut=candidate.cut,
    )
