"""Jobs for django-q2. Each takes ids, and is safe to run twice."""

import time
from uuid import UUID

from memory.learning.scheduling import due_sessions, queue_learning
from memory.learning.services import learn_from_session
from memory.recall import embedding, indexing

# An embedding job gives way after this long, so that learning never waits behind an import.
_EMBEDDING_TURN_SECONDS = 10


def learn_session(source_id: str) -> None:
    learn_from_session(UUID(source_id))


def embed_entries() -> None:
    indexing.take_embedding_request()
    embedder = embedding.current(wait=_EMBEDDING_TURN_SECONDS)
    deadline = time.monotonic() + _EMBEDDING_TURN_SECONDS
    while embedder and indexing.embed_next_batch(embedder):
        if time.monotonic() > deadline:
            indexing.request_embedding()
            return


def sweep() -> None:
    """Each minute, queue what is due: sessions that went quiet, and work whose job was lost."""
    for session in due_sessions():
        queue_learning(session)
    if indexing.count_embedding_batches():
        indexing.request_embedding()
