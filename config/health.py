"""The /healthz route."""

from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_safe

from config.monitoring import reports
from memory.embeddings import embedding
from memory.learning.services import due_sessions
from memory.llm.backlog import due_work
from memory.models import Claim, PageComparison
from memory.search.vectors import count_embedding_batches
from memory.wiki.upkeep.checking import due_pages, new_removals
from tools.calls.vectors import waiting_tools


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    # Asked first: a model that is ready by now has its batches counted.
    is_semantic = reports.all_have_the_model()
    try:
        pending = pending_jobs()
    except DatabaseError:
        return JsonResponse({"status": "database unreachable"}, status=503)
    return JsonResponse({"status": "ok", "pending_jobs": pending, "semantic": is_semantic})


def pending_jobs() -> int:
    """Count the work that is left to do, and not the queue, so that a lost job still shows."""
    embedder = embedding.current()
    # In the order in which one kind leads to the next, or work could slip between the counts.
    pending = due_sessions().count() + due_work().count()
    pending += Claim.objects.filter(awaits_comparison=True).count()
    pending += PageComparison.objects.count()
    pending += new_removals().values("tree").distinct().count() + due_pages().count()
    if embedder:
        pending += count_embedding_batches(embedder) + waiting_tools().exists()
    return pending
