"""The job that embeds approved tools, so that a search embeds only its query."""

import re
import time
from datetime import timedelta

from django.core.cache import cache
from django.db.models import F, QuerySet
from django.utils import timezone
from pgvector import HalfVector

from brains.core.database import enqueue_at, release_connection
from memory.embeddings import embedding
from memory.embeddings.base import Unavailable
from memory.embeddings.embedding import Embedder
from memory.models import EmbeddingVersion
from memory.search.vectors import TURN_SECONDS
from tools.models import Tool, ToolVector

_BATCH = 16
_REQUESTED = "tool-embedding-requested"
# What a tool does comes first in its description. Long ones go on with examples and caveats.
_DESCRIPTION_CHARACTERS = 300
_WORD = re.compile(r"[A-Z]?[^\W_A-Z]+|[A-Z]+(?![a-z])")


def waiting_tools() -> QuerySet[Tool]:
    """Return the approved tools that have no vector of their present definition."""
    embedded = ToolVector.objects.filter(digest=F("tool__digest")).values("tool")
    return Tool.objects.filter(Tool.APPROVED).exclude(pk__in=embedded)


def request_embedding(*, after: float = 0) -> None:
    """Queue the job if tools wait, unless it is queued. The sweep makes up for a lost request."""
    is_due = embedding.is_enabled() and waiting_tools().exists()
    if is_due and cache.add(_REQUESTED, True, timeout=50):
        enqueue_at(timezone.now() + timedelta(seconds=after), "tools.tasks.embed_tools")


def run_embedding_job() -> None:
    """Embed waiting tools for one turn, and queue the job again for the rest."""
    cache.delete(_REQUESTED)
    embedder = embedding.current(wait=TURN_SECONDS)
    if embedder is None:
        if not embedding.has_failed():
            request_embedding(after=TURN_SECONDS)
        return
    # Memory's job makes the version. Until it has, the sweep asks again each minute.
    if not (version := EmbeddingVersion.objects.filter(model=embedder.name).first()):
        return
    deadline = time.monotonic() + TURN_SECONDS
    try:
        while _embed_batch(embedder, version) and time.monotonic() < deadline:
            pass
    except Unavailable:
        return
    request_embedding()


def _embed_batch(embedder: Embedder, version: EmbeddingVersion) -> int:
    tools = list(waiting_tools().select_related("connection")[:_BATCH])
    release_connection()
    vectors = embedder.embed_passages([_text_of(tool) for tool in tools])
    rows = [
        ToolVector(tool=tool, digest=tool.digest, version=version, vector=HalfVector(vector))
        for tool, vector in zip(tools, vectors, strict=True)
    ]
    changing = ["digest", "version", "vector"]
    ToolVector.objects.bulk_create(
        rows, update_conflicts=True, unique_fields=["tool"], update_fields=changing
    )
    return len(rows)


def _text_of(tool: Tool) -> str:
    name = " ".join(_WORD.findall(f"{tool.connection.name} {tool.name}"))
    return f"{name}: {tool.definition.get('description', '')[:_DESCRIPTION_CHARACTERS]}"
