"""Limits on how often something may happen in a minute. Each raises `Throttled` past its limit."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.core.cache import cache
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from brains.core.database import Lock, advisory_lock
from brains.core.errors import Throttled

_MINUTE = 60
_BATCHES_IN_A_LIMIT = 50


@dataclass
class _Unreported:
    """The requests that this process has let through for a key, and not yet told others of."""

    count: int = 0
    since: float = 0
    refused_until: float = -math.inf


_lock = threading.Lock()
_unreported: defaultdict[Hashable, _Unreported] = defaultdict(_Unreported)


def throttle(key: Hashable, per_minute: int, message: str) -> None:
    """Count one request against `key`, across all processes and machines.

    A whole minute's allowance may be spent at once. A process reports its requests in batches, so
    most cost no query. It reports them afterwards, so nobody is refused for an allowance that lies
    unused elsewhere, and each process may let up to one batch too many through.

    Keys are never forgotten, so they must come from a bounded set, such as the tokens.
    """
    with _lock:
        now, batch = time.monotonic(), _unreported[key]
        if now < batch.refused_until:
            raise Throttled(message, retry_after=math.ceil(batch.refused_until - now))
        if not batch.count:
            batch.since = now
        batch.count += 1
        if batch.count < per_minute // _BATCHES_IN_A_LIMIT:
            return
        count, age, batch.count = batch.count, now - batch.since, 0
    if excess := _report(key, count, age, _MINUTE / per_minute):
        batch.refused_until = now + excess
        raise Throttled(message, retry_after=math.ceil(excess))


@transaction.atomic
def _report(key: Hashable, count: int, age: float, cost: float) -> float:
    """Charge the requests of the last `age` seconds. Return how long the last one has to wait.

    The cache holds when the key's allowance was last full, and when it will be again. Each request
    moves that on by its `cost` in seconds.
    """
    advisory_lock(Lock.RATE, key)
    name, now = f"rate:{key}", time.time()
    began = now - age
    was_full_at, full_at = cache.get(name, (began, began))
    if full_at <= began or was_full_at > now + _MINUTE:  # Or the clock has been set back.
        was_full_at = full_at = began
    # Requests from before the allowance was last full are paid for. Some of these may be such.
    full_at += cost * (count if began >= was_full_at else 1)
    excess = max(round(full_at - now - _MINUTE, 3), 0)
    if excess:
        full_at -= cost  # A refusal is free.
    cache.set(name, (was_full_at, full_at), timeout=max(full_at - now, 0) + _MINUTE)
    return float(excess)


def throttle_rows(rows: QuerySet[Any], time_field: str, per_minute: int, message: str) -> None:
    """Refuse one more row if `per_minute` of `rows` date from the last minute.

    For actions that are stored anyway, whose limit then holds across processes.
    """
    since = timezone.now() - timedelta(seconds=_MINUTE)
    recent = rows.filter(**{f"{time_field}__gt": since}).order_by(f"-{time_field}")
    if oldest := recent.values_list(time_field, flat=True)[per_minute - 1 : per_minute].first():
        raise Throttled(message, retry_after=math.ceil((oldest - since).total_seconds()))
