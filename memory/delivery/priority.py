"""Choose the claims that a briefing lists first: by scope, nearness to current work, use and age.

A session's start waits for this, so it ranks a limited number of claims, by the latest tasks only.
"""

import math
from collections import Counter
from datetime import datetime, timedelta
from posixpath import dirname
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, Count, QuerySet, When
from django.db.models.functions import Greatest
from django.utils import timezone

from brains.models import Task
from memory.access import visible_passages
from memory.delivery.recipients import Recipient
from memory.language.specifics import paths_in
from memory.models import Claim, Passage, Receipt
from memory.models.usage import open_disputes

_MOST_CONSIDERED = 3000
_RECENT_HANDOVERS, _RECENT_STEPS, _RECENT_TASKS = 20, 300, 500
_USE_COUNTS_FOR = timedelta(days=90)
_FRESH_DAYS = 90
# What each adds to a claim's priority. A new claim has 1 for its age, and one use is worth 0.7.
_REPOSITORY, _ENVIRONMENT, _ACTIVE_FILE, _ACTIVE_FOLDER = 1.0, 0.5, 2.0, 1.0
# A fix that was learned by rule comes with its error, and such an excerpt with its document.
_BY_RULE = -1.0
_DISPUTED, _OTHER_BRANCH = -2.0, -1.5


class _Contender(NamedTuple):
    """What a claim's priority rests on. Thousands of whole claims would take long to load."""

    id: UUID
    text: str
    files: list[str]
    repository_id: int | None
    environment: str
    branch: str
    origin: str
    use_count: int
    fresh_at: datetime


def by_priority(
    recipient: Recipient, claims: QuerySet[Claim], *, limit: int
) -> tuple[list[Claim], int]:
    """Return the best claims in their order, and how many claims there are in all."""
    now = timezone.now()
    tasks = _count_recent_uses(recipient, since=now - _USE_COUNTS_FOR)
    if not (contenders := _contenders(claims, used=list(tasks))):
        return [], 0
    disputed = set(open_disputes().filter(claim__in=claims).values_list("claim", flat=True))
    files = _active_files(recipient)
    folders = {dirname(path) for path in files} - {""}

    def nearness(claim: _Contender) -> float:
        paths = {path.rstrip("/*") for path in claim.files or paths_in(claim.text)}
        if not (paths.isdisjoint(files) and paths.isdisjoint(folders)):
            return _ACTIVE_FILE
        return _ACTIVE_FOLDER * any(dirname(path) in folders for path in paths)

    def priority(claim: _Contender) -> float:
        scope = _REPOSITORY * bool(claim.repository_id) + _ENVIRONMENT * bool(claim.environment)
        return (
            scope
            + nearness(claim)
            + math.log1p(tasks[claim.id] + claim.use_count)
            + math.exp(-max((now - claim.fresh_at) / timedelta(days=_FRESH_DAYS), 0))
            + _DISPUTED * (claim.id in disputed)
            + _OTHER_BRANCH * (claim.branch not in ("", recipient.branch))
            + _BY_RULE * (claim.origin == Claim.Proposer.RULE)
        )

    ids = [claim.id for claim in sorted(contenders, key=priority, reverse=True)[:limit]]
    best = Claim.objects.defer("terms", "reason").in_bulk(ids)
    count = claims.count() if len(contenders) == _MOST_CONSIDERED else len(contenders)
    # A claim may have been erased meanwhile.
    return [best[pk] for pk in ids if pk in best], count


def _count_recent_uses(recipient: Recipient, *, since: datetime) -> Counter[UUID]:
    """Count for each claim how many of the Brain's latest tasks received it whole."""
    tasks = Task.objects.filter(brain=recipient.actor.brain, created_at__gt=since)
    latest = tasks.order_by("-created_at")[:_RECENT_TASKS]
    whole = Receipt.objects.filter(task__in=latest, is_headline=False).exclude(claim=None)
    return Counter(dict(whole.values_list("claim").annotate(Count("task", distinct=True))))


def _contenders(claims: QuerySet[Claim], *, used: list[UUID]) -> list[_Contender]:
    """Return the claims that are worth ranking: those in use, and then the newest."""
    order = (Case(When(pk__in=used, then=0), default=1), "-use_count", "-valid_from")
    # Only the ids, because sorting whole rows takes several times as long.
    ids = claims.order_by(*order).values("pk")[:_MOST_CONSIDERED]
    fresh_at = Greatest("valid_from", "restated_at", "last_needed_at")
    rows = Claim.objects.filter(pk__in=ids).annotate(fresh_at=fresh_at).order_by("-valid_from")
    return [_Contender(*row) for row in rows.values_list(*_Contender._fields)]


def _active_files(recipient: Recipient) -> set[str]:
    """Return the files of the latest handovers, and of the user's own latest steps."""
    actor = recipient.actor
    handovers = recipient.claims().filter(kind=Claim.Kind.HANDOVER).order_by("-valid_from")
    texts = handovers.values_list("text", flat=True)[:_RECENT_HANDOVERS]
    steps = visible_passages(actor).filter(
        source__author=actor.user,
        source__repository__key__in=actor.task_scope.repositories if actor.task_scope else [],
        kind__in=[Passage.Kind.READ, Passage.Kind.EDIT],
    )
    targets = steps.order_by("-pk").values_list("target", flat=True)[:_RECENT_STEPS]
    return {*targets, *paths_in("\n".join(texts))}
