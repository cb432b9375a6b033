"""Recall: filter by access and scope, rank, select, pack, and record what the task received."""

from django.db.models import Q, TextChoices

from brains.core.actors import Actor
from brains.core.scopes import resolve_scope
from memory.access import recall_threshold
from memory.embeddings import embedding
from memory.models import Passage, Receipt
from memory.recall.items import Hit, load_candidates, with_rivals
from memory.recall.packing import pack
from memory.recall.schemas import CandidateOutput, ExplainOutput, RecallInput, RecallOutput
from memory.recall.selection import select
from memory.search.candidates import Candidate
from memory.search.corpus import Corpus, open_corpus, within_files
from memory.search.query import Channel, Cut, parse_query
from memory.search.query_vectors import embed_meanwhile
from memory.search.ranking import Search, rank
from memory.search.sql import prefer_indexes

_MOST_OPEN_FILES = 20
_CUT_SHOWN = 20
_NOTICEABLE = 0.005


class Occasion(TextChoices):
    RECALL = "recall", "Asked for it"
    SESSION_START = "session_start", "Given at session start"
    SUBAGENT_START = "subagent_start", "Given to a subagent"
    PROMPT = "prompt", "Matched a prompt"
    FILE_READ = "file_read", "Tied to a file that was read"
    FILE_EDIT = "file_edit", "Tied to a file that was written"
    COMMAND = "command", "About a command that was run"
    COMMAND_FAILED = "command_failed", "Matched a command's error"
    RESENT = "resent", "Sent again after a hook lost it"


def recall(actor: Actor, payload: RecallInput) -> RecallOutput:
    return _recall(actor, payload, _search_for(actor, payload))


def explain(actor: Actor, payload: RecallInput) -> ExplainOutput:
    """Run a recall that delivers nothing, and return each candidate's scores and cut."""
    return _explain(actor, payload, _search_for(actor, payload))


@prefer_indexes()
def _recall(actor: Actor, payload: RecallInput, search: Search) -> RecallOutput:
    selected, matches = select(actor, rank(_corpus_for(actor, payload), search), payload.limit)
    hits = list(selected.values())
    if payload.as_of is None:
        paired = with_rivals(actor, hits, resolve_scope(actor, payload))
        hits, matches = paired[: payload.limit], max(matches, len(paired))
    block = pack(hits, budget=payload.budget_bytes, matches=matches)
    if actor.task_scope:
        Receipt.objects.bulk_create(
            Receipt(
                task_id=actor.task_scope.task_id,
                claim=hit.claim,
                passage_id=hit.passage_id,
                occasion=Occasion.RECALL,
                scores=hit.rounded_scores,
                # A subagent may have asked, and then the session's own context lacks the answer.
                in_context=False,
            )
            for hit in block.whole
        )
    items = [hit.item for hit in block.whole]
    return RecallOutput(items=items, context=block.context, omitted=matches - len(items))


@prefer_indexes()
def _explain(actor: Actor, payload: RecallInput, search: Search) -> ExplainOutput:
    ranking = rank(_corpus_for(actor, payload), search)
    selected, matches = select(actor, ranking, payload.limit)
    block = pack(list(selected.values()), budget=payload.budget_bytes, matches=matches)
    for candidate, hit in selected.items():
        if hit not in block.whole:
            candidate.cut = Cut.BUDGET
    others = [each for each in ranking.candidates if each not in selected][:_CUT_SHOWN]
    shown = selected | load_candidates(actor, others)
    return ExplainOutput(
        candidates=[_describe(each, shown[each]) for each in ranking.candidates if each in shown],
        considered=len(ranking.candidates),
        threshold=ranking.threshold,
        keyword_only=embedding.why_unavailable(),
        context=block.context,
        omitted=matches - len(block.whole),
    )


def _search_for(actor: Actor, payload: RecallInput) -> Search:
    """Describe the search. Call this before its transaction, as it may wait for an endpoint."""
    query, channels = parse_query(payload.query), payload.channels or tuple(Channel)
    return Search(
        query=query,
        vectors=embed_meanwhile(query) if Channel.SEMANTIC in channels else None,
        limit=payload.limit,
        threshold=recall_threshold(actor.brain) if payload.threshold is None else payload.threshold,
        channels=channels,
        open_files=_open_files(actor),
        folder=actor.task_scope.task.folder if actor.task_scope else "",
        shows_the_past=payload.as_of is not None,
    )


def _corpus_for(actor: Actor, payload: RecallInput) -> Corpus:
    corpus = open_corpus(actor, resolve_scope(actor, payload), as_of=payload.as_of)
    if payload.kind == "passage":
        corpus = corpus.narrowed(Q(claim=None))
    elif payload.kind:
        corpus = corpus.claims_of(payload.kind)
    return within_files(corpus, payload.path, payload.extension)


def _open_files(actor: Actor) -> list[str]:
    """Return the files that the task's session has read or edited last."""
    if actor.task_scope is None:
        return []
    steps = Passage.objects.filter(
        source__session__task=actor.task_scope.task_id,
        kind__in=[Passage.Kind.READ, Passage.Kind.EDIT],
    )
    return list(steps.order_by("-position").values_list("target", flat=True)[:_MOST_OPEN_FILES])


def _describe(candidate: Candidate, hit: Hit) -> CandidateOutput:
    return CandidateOutput(
        item=hit.item,
        total=candidate.total,
        scores={channel: candidate.scores[channel] for channel in Channel},
        signals={
            name: score
            for name, score in candidate.scores.items()
            if name not in list(Channel) and abs(score) >= _NOTICEABLE
        },
        bm25=sum(candidate.term_scores.values()),
        cosine=candidate.cosine,
        terms=sorted(candidate.term_scores),
        cut=candidate.cut,
    )
