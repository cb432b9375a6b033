"""The job that gives index entries their vectors, and its progress.

All stored vectors belong to one `EmbeddingVersion`, so those of two models are never compared.
"""

import math
import threading
import time
from contextlib import nullcontext
from datetime import datetime, timedelta
from operator import mul
from typing import Literal, NamedTuple

from django.conf import settings
from django.core.cache import cache
from django.db import OperationalError, connection, transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone
from pgvector import HalfVector
from psycopg.errors import LockNotAvailable
from pydantic import Field

from brains.core.actors import Actor
from brains.core.database import Lock, advisory_lock, enqueue_at
from brains.core.leases import LEASE_SECONDS, try_lease
from brains.core.schemas import Input, Output
from memory.access import partitions_visible_to
from memory.embeddings import embedding
from memory.embeddings.base import PROBE, Unavailable, Vectors
from memory.embeddings.embedding import Embedder
from memory.models import Embedding, EmbeddingVersion, Entry
from memory.search.sql import prefer_indexes

# A job gives way after this long, so that learning never waits long behind an import.
TURN_SECONDS = 2
_BATCH_SECONDS = 0.4
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 64
_JOB = "memory.tasks.embed_entries"
_REQUESTED, _LAST_ERROR = "embedding-requested", "embedding-error"
_REQUESTED_AFTER_LEASE = "embedding-requested-after-lease"
_VECTORS_IN_USE = "The old vectors are in use, as by a backup. The change waits for that."

# Advisory locks keep workers apart, end with a killed worker, and hold up no erasure. The inner
# LIMIT keeps PostgreSQL from locking rows before it has ordered them.
_TAKE_BATCH = f"""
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


def request_embedding(*, after: float = 0) -> bool:
    """Queue the job, unless one is waiting: a bulk import must not flood the queue.

    The work is marked on the entries themselves, so the sweep recovers a request that is lost.
    """
    # Looking first spares a busy server the transaction in which the cache adds a key.
    if not embedding.is_enabled() or _REQUESTED in cache or not cache.add(_REQUESTED, True, 60):
        return False
    enqueue_at(timezone.now() + timedelta(seconds=after), _JOB)
    return True


class _Debouncer:
    """Requests a job at once for a lone write, and one shared job for a stream of writes."""

    _job_starts_at = -math.inf

    def __call__(self) -> None:
        now, gather = time.monotonic(), settings.EMBEDDING_GATHER_SECONDS
        if now < self._job_starts_at:
            return
        delay = gather if now < self._job_starts_at + gather else 0
        if request_embedding(after=delay):
            self._job_starts_at = now + delay


embed_committed_entries = _Debouncer()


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
    """Queue the job if entries wait, it failed, or no job has checked the model since the start."""
    if not embedding.is_enabled():
        return
    stored = EmbeddingVersion.objects.first()
    is_unchecked = stored is not None and stored.checked_at < settings.STARTED_AT
    if is_unchecked or cache.get(_LAST_ERROR) or _waiting(stored).exists():
        request_embedding()


def embed_everything_again() -> None:
    """Discard every vector, and queue the job."""
    with transaction.atomic():
        advisory_lock(Lock.EMBEDDING_VERSION)
        if stored := EmbeddingVersion.objects.first():
            _start_version(stored.model, stored.probe)
    request_embedding()


def retry_refused() -> None:
    """Queue the entries that got no vector for another try."""
    Entry.objects.filter(embedding_version__gt=0, embedding=None).update(embedding_version=0)
    request_embedding()


def run_embedding_job() -> None:
    """Run the job: embed waiting entries for `TURN_SECONDS`, and queue it again for the rest."""
    cache.delete(_REQUESTED)
    if not embedding.is_enabled():
        return
    embedder = embedding.current(wait=TURN_SECONDS)
    if embedder is None:
        if embedding.has_failed():
            _record_failure(embedding.why_unavailable())
        else:
            request_embedding(after=TURN_SECONDS)
        return
    # An endpoint may hang for a minute, so it never gets the second worker.
    lease = try_lease(Lock.ENDPOINT) if embedder.is_remote else nullcontext(True)
    with lease as may_embed:
        if not may_embed:
            _request_after_lease()
            return
        try:
            _embed_for_a_turn(embedder, _ensure_version(embedder))
        except Unavailable as error:
            _record_failure(str(error))
        except OperationalError as error:
            if not isinstance(error.__cause__, LockNotAvailable):
                raise
            _record_failure(_VECTORS_IN_USE)
            request_embedding(after=5 * TURN_SECONDS)
        else:
            cache.delete(_LAST_ERROR)


def _request_after_lease() -> None:
    """Queue one job for when the lease would end, in case its holder has been killed."""
    if cache.add(_REQUESTED_AFTER_LEASE, True, timeout=LEASE_SECONDS - 1):
        enqueue_at(timezone.now() + timedelta(seconds=LEASE_SECONDS), _JOB)


def _embed_for_a_turn(embedder: Embedder, version: EmbeddingVersion) -> None:
    deadline = time.monotonic() + TURN_SECONDS
    size = _LARGEST_BATCH if embedder.is_remote else _SMALLEST_BATCH
    wants_help = not embedder.is_remote
    while True:
        began = time.monotonic()
        batch = embed_batch(embedder, version, size)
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


def _record_failure(message: str | None) -> None:
    """Store why and when the job stopped, until it next succeeds."""
    if message:
        cache.set(_LAST_ERROR, (message, timezone.now()), timeout=None)


class Batch(NamedTuple):
    claimed: int
    finished: int


def embed_batch(embedder: Embedder, version: EmbeddingVersion, size: int) -> Batch:
    """Embed the newest waiting entries, so that none waits behind an import or a new model."""
    # The batch's locks last as long as the transaction. An endpoint has only one worker, so it
    # needs none, and no transaction may wait for it.
    with nullcontext() if embedder.is_remote else transaction.atomic():
        with prefer_indexes(), connection.cursor() as cursor:
            cursor.execute(_TAKE_BATCH, [version.pk, size])
            ids = [row[0] for row in cursor.fetchall()]
            entries = list(Entry.objects.filter(pk__in=ids).select_related("passage__source"))
            texts = [entry.searchable_text for entry in entries]
        if not entries:
            return Batch(len(ids), 0)
        vectors = embedder.embed_passages(texts)
        if vectors.shape[1] != version.dimensions:
            raise Unavailable("The size of the embedding model's vectors has changed.")
        by_entry = {entry.pk: vector for entry, vector in zip(entries, vectors, strict=True)}
        return Batch(len(ids), _store(version, by_entry))


@transaction.atomic
@prefer_indexes()
def _store(version: EmbeddingVersion, vectors: dict[int, Vectors]) -> int:
    """Save the vectors and return how many entries are done. Skip those gone or being changed."""
    if not _lock_version(version):
        return 0
    waiting = Entry.objects.filter(pk__in=vectors).exclude(embedding_version=version.pk)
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
                    described = (entry_id, partition_id, version.model, len(vector))
                    rows.write_row((*described, HalfVector(vector).to_binary()))
    return Entry.objects.filter(pk__in=ids).update(embedding_version=version.pk)


def _ensure_version(embedder: Embedder) -> EmbeddingVersion:
    """Return the embedder's version, which is a new one if another model made the vectors."""
    probe: list[float] = embedder.embed_passages([PROBE])[0].tolist()
    if not any(probe):
        raise Unavailable("The embedding model gives empty vectors.")
    with transaction.atomic():
        advisory_lock(Lock.EMBEDDING_VERSION)
        stored = EmbeddingVersion.objects.first()
        if stored and stored.model == embedder.name:
            # An endpoint can be given other weights under the same name.
            similarity = sum(map(mul, stored.probe, probe))
            if stored.dimensions == len(probe) and similarity >= _SAME_WEIGHTS:
                if stored.checked_at < settings.STARTED_AT:
                    stored.save(update_fields=["checked_at"])
                return stored
        elif stored and stored.started_at > settings.STARTED_AT:
            # Or else machines that disagree would discard each other's vectors without end.
            raise Unavailable(
                "Since this worker started, another has changed the embedding model. "
                "Give every machine the same settings, and restart."
            )
        return _start_version(embedder.name, probe)


def _lock_version(version: EmbeddingVersion) -> bool:
    """Hold off a change of model until the commit. Return whether the version is still current."""
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT FROM {EmbeddingVersion._meta.db_table} WHERE id = %s FOR KEY SHARE",
            [version.pk],
        )
        return bool(cursor.rowcount)


def _start_version(model: str, probe: list[float]) -> EmbeddingVersion:
    """Replace the version and delete all vectors. Entries then wait, as their version is older."""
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
    """Return the status only while there is a backlog, so that pages seldom pay for counting."""
    embedder = embedding.current()
    if embedder is None or count_embedding_batches(embedder) <= 1:
        return None
    status = show_status(actor, Input())
    return status if status.done < status.total else None


def status_of(entries: QuerySet[Entry]) -> IndexStatusOutput:
    embedder = embedding.current()
    # Without a model to compare with, the counts are those of the vectors that are stored.
    version = _stored_version(embedder) if embedder else EmbeddingVersion.objects.first()
    is_done = Q(embedding_version=version.pk if version else -1)
    counts = entries.aggregate(
        total=Count("pk"),
        done=Count("pk", filter=is_done),
        refused=Count("pk", filter=is_done & Q(embedding=None)),
    )
    failure = cache.get(_LAST_ERROR) if embedding.is_enabled() else None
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
        dimensions=version.dimensions if version else None,
        last_error=message,
        last_error_at=at,
        **counts,
    )


def count_embedding_batches(embedder: Embedder) -> int:
    """Count the waiting batches, up to 100, so that polling /healthz slows no import down."""
    waiting = _waiting(_stored_version(embedder)).order_by("embedding_version", "-pk")
    return math.ceil(waiting[: 100 * _LARGEST_BATCH].count() / _LARGEST_BATCH)


def _stored_version(embedder: Embedder) -> EmbeddingVersion | None:
    return EmbeddingVersion.objects.filter(model=embedder.name).first()


def _waiting(version: EmbeddingVersion | None) -> QuerySet[Entry]:
    entries = Entry.objects.all()
    return entries.filter(embedding_version__lt=version.pk) if version else entries
