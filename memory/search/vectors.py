"""The job that adds vectors to index entries: when it runs, and for how long.

Giving one batch of entries its vectors.

Changing the model. All vectors belong to one embedding_version, so those of two models never meet.

How far the embedding job has come.
"""

import math
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from django.conf import settings
from django.core.cache import cache
from django.db import OperationalError, connection, transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from psycopg.errors import LockNotAvailable
from pydantic import Field

from brains.core.actors import Actor
from brains.core.database import advisory_lock, enqueue_at
from brains.core.schemas import Input, Output
from memory.access import partitions_visible_to
from memory.embeddings import embedding
from memory.embeddings.embedding import PROBE, Embedder, Unavailable, Vectors
from memory.models import Embedding, EmbeddingVersion, Entry
from memory.search.sql import prefer_indexes

# A job gives way after this long, so that learning never waits long behind an import.
TURN_SECONDS = 2
_BATCH_SECONDS = 0.4
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 64
_REQUESTED, _LAST_ERROR = "embedding-requested", "embedding-error"

# Advisory locks keep workers apart, end with a killed worker, and hold up no erasure. The inner
# LIMIT keeps PostgreSQL from locking rows before it has ordered them.
_CLAIM = f"""
    SELECT id FROM (
        SELECT id FROM {Entry._meta.db_table} WHERE embedding_version < %s
        ORDER BY embedding_version, id DESC LIMIT 4096
    ) waiting
    WHERE pg_try_advisory_xact_lock(hashtextextended('embed:' || id, 0)) LIMIT %s
"""
_COPY = (
    "COPY memory_embedding (entry_id, partition_id, model, dimensions, vector) FROM STDIN BINARY"
)

_MOST_INDEXED_DIMENSIONS = 4000  # The limit of HNSW. Longer vectors are searched by a scan.
# One model's vectors differ a little between processors, and between calls to an endpoint.
_SAME_WEIGHTS = 0.97

State = Literal["off", "loading", "unavailable", "stalled", "embedding", "ready"]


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
    stored = EmbeddingVersion.objects.first()
    is_unchecked = stored is not None and stored.checked_at < settings.STARTED_AT
    if is_unchecked or last_failure() or _waiting(stored).exists():
        request_embedding()


def count_embedding_batches(embedder: Embedder) -> int:
    """Stops counting at 100, or else polling /healthz would slow a large import down."""
    waiting = _waiting(version_of(embedder)).order_by("embedding_version", "-pk")
    return math.ceil(waiting[: 100 * _LARGEST_BATCH].count() / _LARGEST_BATCH)


def version_of(embedder: Embedder) -> EmbeddingVersion | None:
    return EmbeddingVersion.objects.filter(model=embedder.name).first()


def last_failure() -> Failure | None:
    """Why the job last stopped, unless it has succeeded since."""
    stored = cache.get(_LAST_ERROR)
    return Failure(*stored) if stored else None


def embed_everything_again() -> None:
    begin_again()
    request_embedding()


def retry_refused() -> None:
    Entry.objects.filter(embedding_version__gt=0, embedding=None).update(embedding_version=0)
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
        _embed_for_a_turn(embedder, version_for(embedder))
    except Unavailable as error:
        _note_failure(str(error))
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise
        _note_failure("The old vectors are in use, as by a backup. The change waits for that.")
        request_embedding(after=5 * TURN_SECONDS)
    else:
        cache.delete(_LAST_ERROR)


def _embed_for_a_turn(embedder: Embedder, embedding_version: EmbeddingVersion) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    size = _LARGEST_BATCH if embedder.is_remote else _SMALLEST_BATCH
    wants_help = not embedder.is_remote
    while True:
        began = time.monotonic()
        batch = embed_batch(embedder, embedding_version, size)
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


def _waiting(embedding_version: EmbeddingVersion | None) -> QuerySet[Entry]:
    return (
        Entry.objects.filter(embedding_version__lt=embedding_version.pk)
        if embedding_version
        else Entry.objects.all()
    )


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


class Batch(NamedTuple):
    claimed: int
    finished: int


@transaction.atomic
@prefer_indexes()
def embed_batch(embedder: Embedder, embedding_version: EmbeddingVersion, size: int) -> Batch:
    """New entries come first, newest first, so that none waits behind an import or a change."""
    with connection.cursor() as cursor:
        cursor.execute(_CLAIM, [embedding_version.pk, size])
        ids = [row[0] for row in cursor.fetchall()]
    entries = list(Entry.objects.filter(pk__in=ids).select_related("passage__source"))
    if not entries:
        return Batch(len(ids), 0)
    vectors = embedder.embed_passages([entry.searchable_text for entry in entries])
    if vectors.shape[1] != embedding_version.dimensions:
        raise Unavailable("The size of the embedding model's vectors has changed.")
    by_entry = {entry.pk: vector for entry, vector in zip(entries, vectors, strict=True)}
    return Batch(len(ids), _store(embedding_version, by_entry))


def _store(embedding_version: EmbeddingVersion, vectors: dict[int, Vectors]) -> int:
    """The only writer of vectors. It passes over entries that have gone, or are being changed."""
    if not keep_until_commit(embedding_version):
        return 0
    waiting = Entry.objects.filter(pk__in=vectors).exclude(embedding_version=embedding_version.pk)
    partitions = dict(
        waiting.select_for_update(skip_locked=True, no_key=True).values_list("pk", "partition")
    )
    ids = list(partitions)
    Embedding.objects.filter(entry__in=ids).delete()
    with connection.cursor() as cursor:
        # What a crash loses is simply embedded again.
        cursor.execute("SET LOCAL synchronous_commit = off")
        with cursor.copy(_COPY) as rows:
            rows.set_types(["int8", "int8", "text", "int2", "bytea"])
            for entry_id, partition_id in partitions.items():
                if (vector := vectors[entry_id]).any():
                    described = (entry_id, partition_id, embedding_version.model, len(vector))
                    rows.write_row((*described, _as_halfvec(vector)))
    return Entry.objects.filter(pk__in=ids).update(embedding_version=embedding_version.pk)


def _as_halfvec(vector: Vectors) -> bytes:
    return struct.pack(">HH", len(vector), 0) + vector.astype(">f2").tobytes()


def version_for(embedder: Embedder) -> EmbeddingVersion:
    """Return the embedder's version, which is a new one if another model made the vectors."""
    probe: list[float] = embedder.embed_passages([PROBE])[0].tolist()
    if not any(probe):
        raise Unavailable("The embedding model gives empty vectors.")
    with transaction.atomic():
        advisory_lock("embedding_version")
        stored = EmbeddingVersion.objects.first()
        if stored and stored.model == embedder.name:
            # An endpoint can be given other weights under the same name.
            if _is_alike(stored.probe, probe):
                if stored.checked_at < settings.STARTED_AT:
                    stored.save(update_fields=["checked_at"])
                return stored
        elif stored and stored.started_at > settings.STARTED_AT:
            # Or else machines that disagree would discard each other's vectors without end.
            raise Unavailable(
                "Since this worker started, another has changed the embedding model. "
                "Give every machine the same settings, and restart."
            )
        return _begin(embedder.name, probe)


@transaction.atomic
def begin_again() -> None:
    advisory_lock("embedding_version")
    if stored := EmbeddingVersion.objects.first():
        _begin(stored.model, stored.probe)


def keep_until_commit(embedding_version: EmbeddingVersion) -> bool:
    """Hold off a change of model, and say whether the version is still the current one."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT FROM {EmbeddingVersion._meta.db_table} WHERE id = %s FOR KEY SHARE",
            [embedding_version.pk],
        )
        return bool(cursor.rowcount)


def _is_alike(one: list[float], other: list[float]) -> bool:
    if len(one) != len(other):
        return False
    return sum(a * b for a, b in zip(one, other, strict=True)) >= _SAME_WEIGHTS


def _begin(model: str, probe: list[float]) -> EmbeddingVersion:
    """No entry is touched: each now has an older version, which is what marks it as waiting."""
    table, size = Embedding._meta.db_table, len(probe)
    EmbeddingVersion.objects.all().delete()
    with connection.cursor() as cursor:
        # Recalls queue behind this lock, so it must not wait for a backup or a long erasure.
        cursor.execute("SET LOCAL lock_timeout = '200ms'")
        # Deleted vectors would stay in the HNSW graph, and mislead searches, until a slow vacuum.
        cursor.execute(f"TRUNCATE {table}")
        if size <= _MOST_INDEXED_DIMENSIONS:
            # The table is empty, so this takes no time.
            cursor.execute(
                f"CREATE INDEX IF NOT EXISTS embedding_nearest_{size} ON {table} "
                f"USING hnsw ((vector::halfvec({size})) halfvec_ip_ops) WHERE dimensions = {size}"
            )
        cursor.execute("SET LOCAL lock_timeout TO DEFAULT")
    return EmbeddingVersion.objects.create(model=model, probe=probe)


class IndexStatusOutput(Output):
    state: State
    model: str = Field(description="The setting: a hub name, a folder or an endpoint's model.")
    identity: str | None = Field(description="Changes with the weights and the prefixes.")
    dimensions: int | None
    total: int = Field(description="The claims and passages that the caller may recall.")
    done: int = Field(description="Those that this model has been through.")
    refused: int = Field(description="Those of `done` that it gave no vector.")
    last_error: str | None = Field(description="Cleared by the next success.")
    last_error_at: datetime | None


def show_status(actor: Actor, payload: Input) -> IndexStatusOutput:
    partitions = partitions_visible_to(actor.user, actor.readable_brain_ids)
    return status_of(Entry.objects.filter(partition__in=partitions))


def progress_if_behind(actor: Actor) -> IndexStatusOutput | None:
    """For a notice on other pages, which should pay for counting only while there is a backlog."""
    embedder = embedding.current()
    if embedder is None or count_embedding_batches(embedder) <= 1:
        return None
    status = show_status(actor, Input())
    return status if status.done < status.total else None


def status_of(entries: QuerySet[Entry]) -> IndexStatusOutput:
    embedder = embedding.current()
    # Without a model to compare with, the counts are those of the vectors that are stored.
    embedding_version = version_of(embedder) if embedder else EmbeddingVersion.objects.first()
    is_done = Q(embedding_version=embedding_version.pk if embedding_version else -1)
    counts = entries.aggregate(
        total=Count("pk"),
        done=Count("pk", filter=is_done),
        refused=Count("pk", filter=is_done & Q(embedding=None)),
    )
    failure = last_failure() if embedding.is_enabled() else None
    message, at = failure or (None, None)
    state: State
    if not embedding.is_enabled():
        state = "off"
    elif embedder is None and embedding.has_failed():
        state, message = "unavailable", embedding.why_unavailable()
    elif embedder is None:
        state = "loading"
    elif counts["done"] == counts["total"]:
        state = "ready"
    else:
        state = "stalled" if failure else "embedding"
    return IndexStatusOutput(
        state=state,
        model=settings.EMBEDDING_MODEL,
        identity=embedder.name if embedder else None,
        dimensions=embedding_version.dimensions if embedding_version else None,
        last_error=message,
        last_error_at=at,
        **counts,
    )
