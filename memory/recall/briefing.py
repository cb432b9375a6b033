"""What hooks hand to an agent unasked. Unlike a direct recall, they never repeat themselves."""

from typing import Any

from django.db.models import F, Q, QuerySet

from brains.actors import Actor
from brains.scopes import scope_of_task
from memory.access import visible_claims
from memory.models import Claim, Entry, Receipt
from memory.policies.selectors import describe_stall
from memory.recall.items import as_found, with_item_details
from memory.recall.schemas import DEFAULT_BUDGET, RecallInput
from memory.recall.services import Occasion, deliver, entries_in_scope, search

_STANDING_CLAIMS = 50
_FILE_BUDGET = 2048
_FILE_CLAIMS = 5


def brief_on_start(actor: Actor, *, context_was_lost: bool) -> str:
    assert actor.task_scope is not None
    if context_was_lost:
        _receipts(actor).update(in_context=False)
    lines = [
        f"Pass task={actor.task_scope.task_id} to Recollect's tools.",
        describe_stall(actor.brain),
    ]
    recalled = visible_claims(actor).filter(entry__in=entries_in_scope(actor, scope_of_task(actor)))
    about_the_user = Q(brain=actor.personal_brain) & (
        Q(kind=Claim.Kind.PREFERENCE) | ~Q(predicate="")
    )
    standing = recalled.filter(
        about_the_user | Q(pinned=True) | Q(pk__in=_latest_handover(actor, recalled))
    )
    news = standing.filter(entry__in=_news(actor))
    # The handover is one item and the most perishable, so it is the last to be left out.
    is_handover = Q(kind=Claim.Kind.HANDOVER, pinned=False)
    best = (
        with_item_details(news)
        .alias(first=is_handover)
        .order_by("-first", "-pinned", "-valid_from")
    )
    return deliver(
        actor,
        [as_found(claim, {}) for claim in best[:_STANDING_CLAIMS]],
        Occasion.SESSION_START,
        budget=DEFAULT_BUDGET,
        matches=news.count(),
        preface="\n".join(filter(None, lines)),
    ).context


def _latest_handover(actor: Actor, recalled: QuerySet[Claim]) -> QuerySet[Claim, Any]:
    assert actor.task_scope is not None
    handovers = recalled.filter(kind=Claim.Kind.HANDOVER).exclude(task=actor.task_scope.task_id)
    if not actor.task_scope.repositories:
        handovers = handovers.filter(repository=None)
    return handovers.order_by(F("repository").asc(nulls_last=True), "-valid_from").values("pk")[:1]


def brief_on_prompt(actor: Actor, prompt: str) -> str:
    return search(actor, _news(actor), RecallInput(query=prompt), Occasion.PROMPT).context


def brief_on_file(actor: Actor, path: str) -> str:
    """Claims that name this file, by its whole path or by any tail of it."""
    folders = path.split("/")
    tails = ["/".join(folders[start:]) for start in range(len(folders))]
    claims = visible_claims(actor).filter(paths__overlap=tails, entry__in=_news(actor))
    newest = with_item_details(claims).order_by("-valid_from")[:_FILE_CLAIMS]
    found = [as_found(claim, {}) for claim in newest]
    matches = claims.count() if len(found) == _FILE_CLAIMS else len(found)
    return deliver(actor, found, Occasion.FILE_READ, budget=_FILE_BUDGET, matches=matches).context


def _news(actor: Actor) -> QuerySet[Entry]:
    """What the task has not received. Raw sessions are too noisy to hand over unasked."""
    entries = entries_in_scope(actor, scope_of_task(actor)).filter(in_session=False)
    received = _receipts(actor)
    return entries.exclude(claim__in=received.exclude(claim=None).values("claim")).exclude(
        passage__in=received.exclude(passage=None).values("passage")
    )


def _receipts(actor: Actor) -> QuerySet[Receipt]:
    assert actor.task_scope is not None
    return Receipt.objects.filter(task=actor.task_scope.task_id, in_context=True)
