"""Recall: filter by access and scope, rank, pack, and note what each task received."""

from django.db.models import Q, TextChoices

from brains.actors import Actor
from brains.prepared import Prepared, one
from brains.scopes import resolve_scope
from memory.models import Passage, Receipt
from memory.policies.selectors import recall_threshold
from memory.recall.corpus import open_corpus
from memory.recall.disputes import with_rivals
from memory.recall.file_filters import within_files
from memory.recall.packing import pack
from memory.recall.ranking import Ranking, Search, rank
from memory.recall.schemas import Channel, RecallInput, RecallOutput
from memory.recall.selection import select

_OPEN_FILES = Prepared(
    Passage.objects.filter(source__session__task=one("task", "uuid"), kind__in=["read", "edit"])
    .order_by("-position")
    .values_list("target")[:20]
)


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
    return [path for (path,) in _OPEN_FILES.rows(task=actor.task_scope.task_id)]
