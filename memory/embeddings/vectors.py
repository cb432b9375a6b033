"""The job that adds vectors to index entries: when it runs, and for how long."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings
from django.core.cache import cache
from django.db import OperationalError, connection
from django.db.models import QuerySet
from django.utils import timezone
from psycopg.errors import LockNotAvailable

from brains.jobs import enqueue_at
from memory.embeddings import embedding
from memory.embeddings.embedding import Embedder, Unavailable
from memory.embeddings.generations import begin_again, generation_for
from memory.embeddings.vector_batches import embed_batch
from memory.models import Entry, Generation

# A job gives way after this long, so that learning never waits long behind an import.
TURN_SECONDS = 2
_BATCH_SECONDS = 0.4
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 64
_REQUESTED, _LAST_ERROR = "embedding-requested", "embedding-error"


class Failure(NamedTuple):
    message: str
    at: datetime


def request_embedding(*, after: float = 0) -> bool:
    """Queue the job, unless one is waiting: a bulk import must not flood the queue.

    The work is marked on the entries themselves, so the sweep recovers a request that is lost.
    """
    if not (embedding.is_enabled() and cache.add(_REQUESTED, True, timeout=60)):
        return False
    enqueue_at(timezone.now() + timedelta(seconds=after), "memory.tasks.embed_entries")
    return True


class _Gatherer:
    """A lone write is embedded at once. In a stream of them, many share one job."""

    _job_starts_at = -math.inf

    def __call__(self) -> None:
        now, gather = time.monotonic(), settings.EMBEDDING_GATHER_SECONDS
        if now < self._job_starts_at:
            return
        delay = gather if now < self._job_starts_at + gather else 0
        if request_embedding(after=delay):
            self._job_starts_at = now + delay


embed_committed_entries = _Gatherer()


def embed_once_model_is_ready() -> None:
    """Start loading the model, then catch up on what was stored without it, or with another."""

    def catch_up() -> None:
        try:
            # After a kill, the job that this mark stands for is locked for minutes.
            cache.delete_many([_REQUESTED, _LAST_ERROR])
            if embedding.current(wait=None):
                request_embedding()
        finally:
            connection.close()

    if embedding.is_enabled():
        threading.Thread(target=catch_up, daemon=True).start()


def request_what_is_due() -> None:
    """Only a job that has the model in hand can tell whether the stored vectors are its own."""
    if not embedding.is_enabled():
        return
    stored = Generation.objects.first()
    is_unchecked = stored is not None and stored.checked_at < settings.STARTED_AT
    if is_unchecked or last_failure() or _waiting(stored).exists():
        request_embedding()


def count_embedding_batches(embedder: Embedder) -> int:
    """Stops counting at 100, or else polling /healthz would slow a large import down."""
    waiting = _waiting(generation_of(embedder)).order_by("generation", "-pk")
    return math.ceil(waiting[: 100 * _LARGEST_BATCH].count() / _LARGEST_BATCH)


def generation_of(embedder: Embedder) -> Generation | None:
    return Generation.objects.filter(model=embedder.name).first()


def last_failure() -> Failure | None:
    """Why the job last stopped, unless it has succeeded since."""
    stored = cache.get(_LAST_ERROR)
    return Failure(*stored) if stored else None


def embed_everything_again() -> None:
    begin_again()
    request_embedding()


def retry_refused() -> None:
    Entry.objects.filter(generation__gt=0, embedding=None).update(generation=0)
    request_embedding()


def take_turn() -> None:
    cache.delete(_REQUESTED)
    if not embedding.is_enabled():
        return
    embedder = embedding.current(wait=TURN_SECONDS)
    if embedder is None:
        if embedding.has_failed():
            _note_failure(embedding.why_unavailable())
        else:
            request_embedding(after=TURN_SECONDS)
        return
    # An endpoint may hang for a minute, so it never gets the second worker.
    with _only_worker() if embedder.is_remote else nullcontext(True) as may_embed:
        if may_embed:
            _embed_noting_failure(embedder)


def _embed_noting_failure(embedder: Embedder) -> None:
    try:
        _embed_for_a_turn(embedder, generation_for(embedder))
    except Unavailable as error:
        _note_failure(str(error))
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        _note_failure("The old vectors are in use, as by a backup. The change waits for that.")
        request_embedding(after=5 * TURN_SECONDS)
    else:
        cache.delete(_LAST_ERROR)


def _embed_for_a_turn(embedder: Embedder, generation: Generation) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    size = _LARGEST_BATCH if embedder.is_remote else _SMALLEST_BATCH
    wants_help = not embedder.is_remote
    while True:
        began = time.monotonic()
        batch = embed_batch(embedder, generation, size)
        # What was stored since has asked for a job, which a busy endpoint turns away.
        if batch.finished == batch.claimed < (1 if embedder.is_remote else size):
            return
        if not batch.finished:  # Another transaction holds these entries.
            request_embedding(after=TURN_SECONDS)
            return
        if time.monotonic() >= deadline:
            request_embedding()
            return
        if wants_help and batch.claimed == size:
            # The other worker joins in. With both at work, this job waits to take over at once.
            request_embedding()
            wants_help = False
        if not embedder.is_remote:
            # A large model gets small batches, or one batch would outlast the turn.
            fitting = int(batch.claimed * _BATCH_SECONDS / (time.monotonic() - began))
            size = max(_SMALLEST_BATCH, min(fitting, _LARGEST_BATCH))


def _waiting(generation: Generation | None) -> QuerySet[Entry]:
    return Entry.objects.filter(generation__lt=generation.pk) if generation else Entry.objects.all()


def _note_failure(message: str | None) -> None:
    if message:
        cache.set(_LAST_ERROR, (message, timezone.now()), timeout=None)


@contextmanager
def _only_worker() -> Iterator[bool]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_lock(hashtextextended('endpoint', 0))")
        is_ours = cursor.fetchone()[0]
        try:
            yield is_ours
        finally:
            if is_ours:
                cursor.execute("SELECT pg_advisory_unlock(hashtextextended('endpoint', 0))")
