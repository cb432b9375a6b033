"""What hooks hand to an agent unasked. Unlike a direct recall, they never repeat themselves."""

from django.db.models import QuerySet

from brains.actors import Actor
from brains.scopes import scope_of_task
from memory.access import visible_claims
from memory.models import Entry, Receipt
from memory.recall.items import as_found, with_item_details
from memory.recall.schemas import DEFAULT_BUDGET, RecallInput
from memory.recall.services import Occasion, deliver, entries_in_scope, search

_FILE_BUDGET = 2048
_FILE_CLAIMS = 5


def brief_on_start(actor: Actor, *, context_was_lost: bool) -> str:
    assert actor.task_scope is not None
    if context_was_lost:
        _receipts(actor).update(in_context=False)
    preface = f"Pass task={actor.task_scope.task_id} to Recollect's tools."
    return deliver(
        actor, [], Occasion.SESSION_START, budget=DEFAULT_BUDGET, matches=0, preface=preface
    ).context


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
