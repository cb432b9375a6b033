from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import HttpResponseClientRefresh

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import in_brain
from config.overview.charts import draw_charts
from config.overview.prompts import first_steps, list_concerns
from coordination.operations import BOARD
from memory import operations
from memory.embeddings import embedding
from memory.embeddings.vector_status import progress_if_behind
from memory.models import Claim, Source


@in_brain
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    steps = first_steps(actor)
    steps_left = sum(not step.done for step in steps)
    if request.htmx and (shown := request.GET.get("steps_left")):  # type: ignore[attr-defined]
        return HttpResponse(status=204) if shown == str(steps_left) else HttpResponseClientRefresh()
    claims = {"status": Claim.Status.ACTIVE, "limit": 8}
    sessions = {"kind": Source.Kind.SESSION, "limit": 5}
    context = {
        "steps": steps,
        "steps_left": steps_left,
        "concerns": list_concerns(actor),
        "charts": draw_charts(actor),
        "peers": invoke(BOARD, actor, {}).items,
        "claims": invoke(operations.LIST_CLAIMS, actor, claims),
        "sessions": invoke(operations.LIST_SOURCES, actor, sessions),
        "keyword_only": embedding.why_unavailable(),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    return render(request, "overview/home.html", context)
