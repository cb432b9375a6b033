from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from brains import operations as workspace
from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain, render_page_or_fragment
from memory import operations
from memory.curation.selectors import awaiting_review
from memory.models import Claim, Source
from memory.policies.selectors import describe_stall
from memory.recall import embedding

# A person skims more results than an agent's budget would hold.
_SEARCH = {"limit": 30, "budget_bytes": 200_000}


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
    }
    return render(request, "memory/home.html", context)


@in_brain
def search(request: HttpRequest, actor: Actor) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    arguments = {"query": query, **_SEARCH, **filters_from(request, "repository")}
    context = {
        "query": query,
        "found": invoke(operations.RECALL, actor, arguments),
        "repositories": invoke(workspace.LIST_WORKSPACE, actor, {}).repositories,
        "keyword_only": embedding.why_unavailable(),
    }
    return render_page_or_fragment(request, "memory/search.html", "memory/_results.html", context)
