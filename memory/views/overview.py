from functools import partial

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import in_brain
from memory import operations
from memory.curation.selectors import awaiting_review
from memory.embeddings import embedding
from memory.embeddings.vector_status import progress_if_behind
from memory.models import Claim, Source
from memory.policies.selectors import describe_stall


@in_brain
def home(request: HttpRequest, actor: Actor) -> HttpResponse:
    claims = {"status": Claim.Status.ACTIVE, "limit": 8}
    sessions = {"kind": Source.Kind.SESSION, "limit": 5}
    context = {
        "claims": invoke(operations.LIST_CLAIMS, actor, claims),
        "waiting": awaiting_review(actor).count() if actor.can_curate else 0,
        "stall": describe_stall(actor.brain),
        "sessions": invoke(operations.LIST_SOURCES, actor, sessions),
        "keyword_only": embedding.why_unavailable(),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    return render(request, "memory/home.html", context)
