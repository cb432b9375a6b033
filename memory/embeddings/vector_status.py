"""How far the embedding job has come."""

from datetime import datetime
from typing import Literal

from django.conf import settings
from django.db.models import Count, Q, QuerySet
from pydantic import Field

from brains.actors import Actor
from brains.shapes import Input, Output
from memory.access import shelves_visible_to
from memory.embeddings import embedding, vectors
from memory.models import Entry, Generation

State = Literal["off", "loading", "unavailable", "stalled", "embedding", "ready"]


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
    shelves = shelves_visible_to(actor.user, actor.readable_brain_ids)
    return status_of(Entry.objects.filter(shelf__in=shelves))


def progress_if_behind(actor: Actor) -> IndexStatusOutput | None:
    """For a notice on other pages, which should pay for counting only while there is a backlog."""
    embedder = embedding.current()
    if embedder is None or vectors.count_embedding_batches(embedder) <= 1:
        return None
    status = show_status(actor, Input())
    return status if status.done < status.total else None


def status_of(entries: QuerySet[Entry]) -> IndexStatusOutput:
    embedder = embedding.current()
    # Without a model to compare with, the counts are those of the vectors that are stored.
    generation = vectors.generation_of(embedder) if embedder else Generation.objects.first()
    is_done = Q(generation=generation.pk if generation else -1)
    counts = entries.aggregate(
        total=Count("pk"),
        done=Count("pk", filter=is_done),
        refused=Count("pk", filter=is_done & Q(embedding=None)),
    )
    failure = vectors.last_failure() if embedding.is_enabled() else None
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
        dimensions=generation.dimensions if generation else None,
        last_error=message,
        last_error_at=at,
        **counts,
    )
