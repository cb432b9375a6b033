"""Recall: filter by access and scope, rank, pack, and note what each task received.

From a ranking to the items of an answer, none of which repeats another.

A recall that shows its work, and delivers nothing.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, TextChoices

from brains.core.actors import Actor
from brains.core.scopes import resolve_scope
from memory.access import recall_threshold
from memory.embeddings import embedding
from memory.language.folders import is_within
from memory.language.reversals import Relation, relate
from memory.language.terms import terms_of
from memory.models import Origin, Passage, Receipt, Source
from memory.recall import schemas
from memory.recall.items import Found, load_candidates, with_rivals
from memory.recall.packing import pack
from memory.recall.schemas import RecallInput, RecallOutput
from memory.search.candidates import Candidate
from memory.search.corpus import open_corpus, within_files
from memory.search.curated import without_echoes, without_quotes
from memory.search.query import Channel, Cut
from memory.search.ranking import Ranking, Search, rank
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


@prefer_indexes()
def recall(actor: Actor, payload: RecallInput) -> RecallOutput:
    found, matches = select(actor, rank_request(actor, payload), payload.limit)
    rows = list(found.values())
    if payload.as_of is None:
        paired = with_rivals(actor, rows, resolve_scope(actor, payload).as_filter(actor))
        rows, matches = paired[: payload.limit], max(matches, len(paired))
    packed = pack([row.item for row in rows], budget=payload.budget_bytes, matches=matches)
    delivered = [rows[index] for index in packed.kept]
    if actor.task_scope:
        Receipt.objects.bulk_create(
            Receipt(
                task_id=actor.task_scope.task_id,
                claim=row.claim,
                passage_id=row.passage_id,
                occasion=Occasion.RECALL,
                scores=row.reasons,
                # A subagent may have asked, and then the session's own context lacks the answer.
                in_context=False,
            )
            for row in delivered
        )
    return RecallOutput(
        items=[row.item for row in delivered], context=packed.context, omitted=packed.omitted
    )


def rank_request(actor: Actor, payload: RecallInput) -> Ranking:
    search = Search(
        query=payload.query,
        limit=payload.limit,
        threshold=recall_threshold(actor.brain) if payload.threshold is None else payload.threshold,
        channels=payload.channels or tuple(Channel),
        open_files=open_files(actor),
        folder=actor.task_scope.task.folder if actor.task_scope else "",
        shows_the_past=payload.as_of is not None,
    )
    corpus = open_corpus(actor, resolve_scope(actor, payload), as_of=payload.as_of)
    if payload.kind == "passage":
        corpus = corpus.narrowed(Q(claim=None))
    elif payload.kind:
        corpus = corpus.claims_of(payload.kind)
    return rank(within_files(corpus, payload.path, payload.extension), search)


def open_files(actor: Actor) -> list[str]:
    """What the task's session has read or edited last."""
    if actor.task_scope is None:
        return []
    steps = Passage.objects.filter(
        source__session__task=actor.task_scope.task_id,
        kind__in=[Passage.Kind.READ, Passage.Kind.EDIT],
    )
    return list(steps.order_by("-position").values_list("target", flat=True)[:_MOST_OPEN_FILES])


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
        for citation in other.claim.citations.all()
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


def without_overridden(rows: Sequence[Found], focus: Sequence[str]) -> list[Found]:
    """Leave out the claims that one of a nearer folder contradicts."""
    nearer = [
        row.claim
        for row in rows
        if row.claim and row.claim.folder and any(is_within(p, row.claim.folder) for p in focus)
    ]
    return [
        row
        for row in rows
        if not any(
            row.claim
            and row.claim.folder != inner.folder
            and is_within(inner.folder, row.claim.folder)
            and relate(row.claim.text, inner.text) in (Relation.CONTRADICTS, Relation.REVERSES)
            for inner in nearer
        )
    ]


@prefer_indexes()
def explain(actor: Actor, payload: schemas.RecallInput) -> schemas.ExplainOutput:
    ranking = rank_request(actor, payload)
    found, matches = select(actor, ranking, payload.limit)
    items = [row.item for row in found.values()]
    packed = pack(items, budget=payload.budget_bytes, matches=matches)
    for index, candidate in enumerate(found):
        if index not in packed.kept:
            candidate.cut = Cut.BUDGET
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
