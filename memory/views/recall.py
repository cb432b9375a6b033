from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains import operations as workspace
from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain, render_page_or_fragment, submit
from memory import operations
from memory.embeddings import embedding
from memory.embeddings.vector_status import progress_if_behind
from memory.forms import ExplainForm, RecallPolicyForm
from memory.policies.operations import SET_RECALL, SHOW_RECALL

# A person skims more results than an agent's budget would hold.
_SEARCH = {"limit": 30, "budget_bytes": 200_000}


@in_brain
def search(request: HttpRequest, actor: Actor) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    arguments = {
        "query": query,
        **_SEARCH,
        **filters_from(request, "repository", "path", "extension"),
    }
    context = {
        "query": query,
        "found": invoke(operations.RECALL, actor, arguments),
        "repositories": invoke(workspace.LIST_WORKSPACE, actor, {}).repositories,
        "keyword_only": embedding.why_unavailable(),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    return render_page_or_fragment(request, "memory/search.html", "memory/_results.html", context)


@in_brain
def explain(request: HttpRequest, actor: Actor) -> HttpResponse:
    # Posted as well, because a pasted log does not fit into an address.
    asked = request.POST or request.GET
    repositories = invoke(workspace.LIST_WORKSPACE, actor, {}).repositories
    form = ExplainForm(asked if asked.get("query") else None, repositories)
    context = {
        "form": form,
        "explanation": submit(form, operations.EXPLAIN, actor),
        "threshold": invoke(SHOW_RECALL, actor, {}).threshold,
    }
    return render(request, "memory/explain.html", context)


@in_brain
def threshold(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(SHOW_RECALL, actor, {})
    form = RecallPolicyForm(request.POST or None, initial=current.model_dump())
    if submit(form, SET_RECALL, actor):
        messages.success(request, "Saved.")
        return redirect("explain", actor.brain.slug)
    return render(request, "memory/threshold.html", {"form": form})
