from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from memory.embeddings import embedding
from memory.embeddings.vectors import count_embedding_batches
from memory.learning.scheduling import due_sessions
from memory.llm.backlog import due_work


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    embedder = embedding.current()
    try:
        # Counted from the work itself, not the queue, so that a lost job still shows.
        pending = due_sessions().count() + due_work().count()
        pending += count_embedding_batches(embedder) if embedder else 0
    except DatabaseError:
        return JsonResponse({"status": "database unreachable"}, status=503)
    return JsonResponse({"status": "ok", "pending_jobs": pending, "semantic": bool(embedder)})
