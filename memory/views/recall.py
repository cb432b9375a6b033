from functools import partial

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains import operations as workspace
from brains.actors import Actor
from brains.errors import Invalid, NotFound
from brains.operation import invoke, parse
from brains.portal import filters_from, in_brain, render_page_or_fragment, submit
from brains.scopes import ScopedInput
from memory import operations
from memory.embeddings import embedding
from memory.embeddings.vector_status import progress_if_behind
from memory.forms import ExplainForm, RecallPolicyForm
from memory.models import Claim
from memory.policies.operations import INSPECT_RECALL, SET_RECALL
from memory.recall.completing import complete_last_word
from memory.recall.schemas import Item, RecallOutput
from memory.templatetags.reading import is_wiki_page

# A person skims more results than an agent's budget would hold.
_SEARCH = {"limit": 30, "budget_bytes": 200_000}


@in_brain
def search(request: HttpRequest, actor: Actor) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    context = {
        "query": query,
        **_find(request, actor, query),
        "kinds": [*Claim.Kind.choices, ("passage", "Passage")],
        "repositories": invoke(workspace.LIST_WORKSPACE, actor, {}).repositories,
        "keyword_only": embedding.why_unavailable(),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    return render_page_or_fragment(request, "memory/search.html", "memory/_results.html", context)


def _find(request: HttpRequest, actor: Actor, query: str) -> dict[str, object]:
    scope = filters_from(request, "repository", "environment")
    arguments = {**_SEARCH, **scope, **filters_from(request, "kind", "path", "extension")}
    try:
        found = invoke(operations.RECALL, actor, {"query": query, **arguments})
        if not found.items and (
            completed := complete_last_word(actor, query, parse(ScopedInput, scope))
        ):
            query = completed
            found = invoke(operations.RECALL, actor, {"query": query, **arguments})
    except (Invalid, NotFound) as error:
        # Shown among the results, so that the form keeps what was typed.
        return {"fault": error.message}
    return {"found": _one_row_for_each_page(found), "searched": query}


def _one_row_for_each_page(found: RecallOutput) -> RecallOutput:
    rows: dict[object, Item] = {}
    for item in found.items:
        rows.setdefault(item.citations[0].source if is_wiki_page(item) else item.id, item)
    return found.model_copy(update={"items": list(rows.values())})


@in_brain
def explain(request: HttpRequest, actor: Actor) -> HttpResponse:
    # Posted as well, because a pasted log does not fit into an address.
    asked = request.POST or request.GET
    repositories = invoke(workspace.LIST_WORKSPACE, actor, {}).repositories
    form = ExplainForm(asked if asked.get("query") else None, repositories)
    context = {
        "form": form,
        "explanation": submit(form, operations.EXPLAIN, actor),
        "threshold": invoke(INSPECT_RECALL, actor, {}).threshold,
    }
    return render(request, "memory/explain.html", context)


@in_brain
def threshold(request: HttpRequest, actor: Actor) -> HttpResponse:
    current = invoke(INSPECT_RECALL, actor, {})
    form = RecallPolicyForm(request.POST or None, initial=current.model_dump())
    if submit(form, SET_RECALL, actor):
        messages.success(request, "Saved.")
        return redirect("explain", actor.brain.slug)
    return render(request, "memory/threshold.html", {"form": form})
