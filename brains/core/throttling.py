"""Limits on how often something may happen in a minute. Each raises `Throttled` past its limit."""

import math
import threading
import time
from collections.abc import Hashable
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from brains.core.errors import Throttled

_MINUTE = 60

_lock = threading.Lock()
# When each key's allowance will be full again. A request moves that on by its share of a minute.
_full_at: dict[Hashable, float] = {}


def throttle(key: Hashable, per_minute: int, message: str) -> None:
    """Count one request against `key`, in this process, so that it costs no database write.

    A whole minute's allowance may be spent at once. Keys are never forgotten, so they must come
    from a bounded set, such as the tokens.
    """
    with _lock:
        now = time.monotonic()
        owed = max(_full_at.get(key, now) - now, 0) + _MINUTE / per_minute
        if round(owed, 6) > _MINUTE:
            raise Throttled(message, retry_after=math.ceil(owed - _MINUTE))
        _full_at[key] = now + owed


def throttle_rows(rows: QuerySet[Any], time_field: str, per_minute: int, message: str) -> None:
    """Refuse one more row if `per_minute` of `rows` date from the last minute.

    For actions that are stored anyway, whose limit then holds across processes.
    """
    since = timezone.now() - timedelta(seconds=_MINUTE)
    recent = rows.filter(**{f"{time_field}__gt": since}).order_by(f"-{time_field}")
    if oldest := recent.values_list(time_field, flat=True)[per_minute - 1 : per_minute].first():
        raise Throttled(message, retry_after=math.ceil((oldest - since).total_seconds()))
