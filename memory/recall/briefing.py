"""What hooks hand to an agent unasked. Unlike a direct recall, they never repeat themselves.

`room` is how many bytes the rest of the hook's answer has left for memory.
"""

from typing import Any
from uuid import UUID

from django.db.models import F, Q, QuerySet

from brains.actors import Actor
from brains.prepared import Prepared, many, one
from brains.scopes import scope_of_task
from memory.access import visible_claims
from memory.language.errors import ERROR_CHARACTERS, error_line, is_about_error, last_line
from memory.models import RETIRED, Basis, Claim, Receipt
from memory.policies.selectors import describe_stall, recall_threshold
from memory.recall.corpus import Corpus, open_corpus
from memory.recall.items import load_claims
from memory.recall.ranking import Ranking, Search, rank
from memory.recall.schemas import DEFAULT_BUDGET, DEFAULT_LIMIT, Channel, RecallOutput
from memory.recall.selection import select
from memory.recall.services import Occasion, deliver, open_files
from memory.recall.ties import file_keys
from recollect_client._text import clip

_STANDING_CLAIMS = 50
# What interrupts the agent in the middle of a turn has a small budget of its own.
_ASIDE_BUDGET = 2048
_ASIDE_CLAIMS = 5
_OUTPUT_CHARACTERS = 16_000
_REMEDIES = (Claim.Kind.FIX, Claim.Kind.INVESTIGATION, Claim.Kind.PROCEDURE, Claim.Kind.NOTE)
_IN_CONTEXT = Receipt.objects.filter(in_context=True)
_RECEIVED = Prepared(_IN_CONTEXT.filter(task=one("task", "uuid")).values_list("claim", "passage"))
_RETIRED = Prepared(Claim.objects.filter(RETIRED, pk__in=many("ids", "uuid")).values_list("pk"))


def brief_on_start(actor: Actor, *, context_was_lost: bool, room: int) -> RecallOutput:
    assert actor.task_scope is not None
    if context_was_lost:
        _receipts(actor).update(in_context=False)
    lines = [
        f"Pass task={actor.task_scope.task_id} to Recollect's tools.",
        describe_stall(actor.brain),
    ]
    recalled = _pushed(actor).filter(entry__in=_corpus(actor).entries())
    about_the_user = Q(brain=actor.personal_brain) & (
        Q(kind=Claim.Kind.PREFERENCE) | ~Q(predicate="")
    )
    is_rule = Q(standing=True) & (Q(basis=Basis.PERSON) | Q(reviewed_at__isnull=False))
    standing = recalled.filter(
        about_the_user | is_rule | Q(pinned=True) | Q(pk__in=_latest_handover(actor, recalled))
    )
    news = _news(actor, standing)
    # The handover is one item and the most perishable, so it is the last to be left out.
    is_handover = Q(kind=Claim.Kind.HANDOVER, pinned=False)
    best = news.alias(first=is_handover).order_by("-first", "-pinned", "-valid_from")
    return deliver(
        actor,
        load_claims(best[:_STANDING_CLAIMS]),
        Occasion.SESSION_START,
        budget=min(room, DEFAULT_BUDGET),
        matches=news.count(),
        preface="\n".join(filter(None, lines)),
    )


def _latest_handover(actor: Actor, recalled: QuerySet[Claim]) -> QuerySet[Claim, Any]:
    assert actor.task_scope is not None
    handovers = recalled.filter(kind=Claim.Kind.HANDOVER).exclude(task=actor.task_scope.task_id)
    if not actor.task_scope.repositories:
        handovers = handovers.filter(repository=None)
    return handovers.order_by(F("repository").asc(nulls_last=True), "-valid_from").values("pk")[:1]


def brief_on_prompt(actor: Actor, prompt: str, *, room: int) -> RecallOutput:
    search = Search(
        query=prompt,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(actor.brain),
        open_files=open_files(actor),
        needs_topic=True,
    )
    ranking = rank(_corpus(actor), search)
    found, matches = select(actor, ranking, search.limit, received=_held_back(actor, ranking))
    rows = list(found.values())
    return deliver(actor, rows, Occasion.PROMPT, budget=min(room, DEFAULT_BUDGET), matches=matches)


def brief_on_files(actor: Actor, paths: list[str]) -> RecallOutput:
    """The claims that are tied to these files, rulings first. A handover only lists its files."""
    tied = _corpus(actor).entries().filter(ties__isnull=False, ties__overlap=file_keys(paths))
    claims = _news(actor, _pushed(actor).filter(entry__in=tied))
    claims = claims.exclude(kind=Claim.Kind.HANDOVER)
    is_ruling = Q(kind__in=[Claim.Kind.DECISION, Claim.Kind.CONSTRAINT])
    best = claims.alias(first=is_ruling).order_by("-first", "-valid_from")
    found = load_claims(best[:_ASIDE_CLAIMS])
    matches = claims.count() if len(found) == _ASIDE_CLAIMS else len(found)
    return deliver(actor, found, Occasion.FILE_READ, budget=_ASIDE_BUDGET, matches=matches)


def brief_on_failure(actor: Actor, output: str) -> RecallOutput:
    """The claims that say what to do about this very error."""
    output = clip(output, _OUTPUT_CHARACTERS)
    error = error_line(output) or last_line(output)[:ERROR_CHARACTERS]
    search = Search(
        query=error,
        limit=DEFAULT_LIMIT,
        threshold=recall_threshold(actor.brain),
        channels=(Channel.EXACT, Channel.KEYWORD),
        needs_topic=True,
    )
    ranking = rank(_corpus(actor).claims_of(*_REMEDIES), search)
    alike, _ = select(actor, ranking, search.limit, received=_held_back(actor, ranking))
    found = [row for row in alike.values() if is_about_error(row.item.text, error)]
    return deliver(
        actor,
        found[:_ASIDE_CLAIMS],
        Occasion.COMMAND_FAILED,
        budget=_ASIDE_BUDGET,
        matches=len(found),
    )


def _corpus(actor: Actor) -> Corpus:
    """Raw sessions are too noisy to hand over unasked."""
    return open_corpus(actor, scope_of_task(actor), sessions=False)


def _news(actor: Actor, claims: QuerySet[Claim]) -> QuerySet[Claim]:
    return claims.exclude(pk__in=_receipts(actor).exclude(claim=None).values("claim"))


def _pushed(actor: Actor) -> QuerySet[Claim]:
    return visible_claims(actor).exclude(RETIRED)


def _held_back(actor: Actor, ranking: Ranking) -> set[UUID | int]:
    """What the task has already received, and the candidates that a retired rule made."""
    assert actor.task_scope is not None
    held = {claim or passage for claim, passage in _RECEIVED.rows(task=actor.task_scope.task_id)}
    ids = [each.claim_id for each in ranking.candidates if each.claim_id and not each.cut]
    return held | {claim for (claim,) in _RETIRED.rows(ids=ids)} if ids else held


def _receipts(actor: Actor) -> QuerySet[Receipt]:
    assert actor.task_scope is not None
    return _IN_CONTEXT.filter(task=actor.task_scope.task_id)
