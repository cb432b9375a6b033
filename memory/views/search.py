"""Pages that find things in memory: search, explain, ask, the graph and agents' short links."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import urlencode
from django_htmx.http import push_url

from brains.access import actor_across_brains, actor_for_user, visible_brains
from brains.core.actors import Actor
from brains.core.errors import Invalid, NotFound
from brains.core.operation import invoke, parse
from brains.core.portal import filters_from, in_brain, render_page_or_fragment, signed_in, submit
from brains.core.scopes import ScopedInput
from brains.models import PERSONAL_SLUG
from brains.operations import LIST_WORKSPACE
from memory.access import claims_in_any_brain, id_starts_with, sources_in_any_brain
from memory.embeddings import embedding
from memory.forms import AskForm, ExplainForm
from memory.graph.drawing import draw
from memory.graph.operations import EXPLORE
from memory.links import MATCHES_SHOWN
from memory.llm.backlog import active_policy
from memory.models import Claim
from memory.models.sources import passage_path
from memory.policies.operations import INSPECT_RECALL
from memory.recall.operations import ASK, EXPLAIN, RECALL
from memory.recall.schemas import Item
from memory.search.corpus import complete_last_word
from memory.search.vectors import progress_if_behind
from memory.templatetags.reading import is_wiki_page

# A person skims more results than an agent's budget would hold.
_SEARCH = {"limit": 30, "budget_bytes": 200_000}
_MOST_BRAINS = 200


@in_brain
def search(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "repositories": _repositories(actor),
        "embedding_progress": partial(progress_if_behind, actor),
    }
    if request.GET.get("scope") == "all":
        return _search_brains(request, actor, context)
    return _show_results(request, actor, context)


def search_all(request: HttpRequest) -> HttpResponse:
    return _search_brains(request, actor_for_user(signed_in(request), PERSONAL_SLUG), {})


def _search_brains(request: HttpRequest, actor: Actor, context: dict[str, Any]) -> HttpResponse:
    """Search the user's Brains as one body of text, so that one scale holds for all scores."""
    actor = actor_across_brains(actor, _MOST_BRAINS)
    brains = visible_brains(actor.user)
    names = dict(brains.filter(pk__in=actor.readable_brain_ids).values_list("slug", "name"))
    across = {"brain_names": names, "brains_left_out": brains.count() - len(names)}
    return _show_results(request, actor, context | across)


def _show_results(request: HttpRequest, actor: Actor, given: dict[str, Any]) -> HttpResponse:
    query = request.GET.get("q", "").strip()
    context = {
        "query": query,
        **_find(request, actor, query),
        "kinds": [*Claim.Kind.choices, ("passage", "Passage")],
        "keyword_only": embedding.why_unavailable(),
        **given,
    }
    return render_page_or_fragment(request, "memory/search.html", "memory/_results.html", context)


def _find(request: HttpRequest, actor: Actor, query: str) -> dict[str, object]:
    """Run the search. If it finds nothing, try again with the last word completed."""
    scope = filters_from(request, "repository", "environment")
    arguments = {**_SEARCH, **scope, **filters_from(request, "kind", "path", "extension")}
    try:
        found = invoke(RECALL, actor, {"query": query, **arguments})
        completed = not found.items and complete_last_word(actor, query, parse(ScopedInput, scope))
        if completed:
            query = completed
            found = invoke(RECALL, actor, {"query": query, **arguments})
    except (Invalid, NotFound) as error:
        # Shown among the results, so that the form keeps what was typed.
        return {"fault": error.message}
    # A wiki page gets one row, however many of its passages match.
    rows: dict[object, Item] = {}
    for item in found.items:
        rows.setdefault(item.citations[0].source if is_wiki_page(item) else item.id, item)
    return {"found": found.model_copy(update={"items": list(rows.values())}), "searched": query}


@in_brain
def explain(request: HttpRequest, actor: Actor) -> HttpResponse:
    # Posted as well, because a pasted log does not fit into an address.
    asked = request.POST or request.GET
    form = ExplainForm(asked if asked.get("query") else None, _repositories(actor))
    context = {
        "form": form,
        "explanation": submit(form, EXPLAIN, actor),
        "threshold": invoke(INSPECT_RECALL, actor, {}).threshold,
    }
    return render(request, "memory/explain.html", context)


@in_brain
def ask(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Show a question's evidence. Only a POST also asks the model, which spends its budget."""
    is_posted = request.method == "POST"
    linked = request.GET if request.GET.get("question") else None
    repositories = _repositories(actor)
    form = AskForm(request.POST if is_posted else linked, repositories)
    context = {
        "form": form,
        "result": submit(form, ASK, actor, use_model=is_posted),
        "repositories": repositories,
        "has_model": active_policy(actor.brain.pk) is not None,
    }
    response = render(request, "memory/ask.html", context)
    asked = {name: value for name in form.fields if (value := form.data.get(name))}
    return push_url(response, f"{request.path}?{urlencode(asked)}") if is_posted else response


@in_brain
def graph(request: HttpRequest, actor: Actor) -> HttpResponse:
    asked = filters_from(request, "node", "depth", "repository")
    context: dict[str, Any] = {"repositories": _repositories(actor)}
    try:
        context["graph"] = found = invoke(EXPLORE, actor, asked)
    except (Invalid, NotFound) as error:
        context["problem"] = error.message
    else:
        context["drawing"] = draw(found) if "node" in asked else None
    return render(request, "memory/graph.html", context)


def _repositories(actor: Actor) -> list[str]:
    return invoke(LIST_WORKSPACE, actor, {}).repositories


class Match(NamedTuple):
    path: str
    label: str
    brain: str


def short_claim(request: HttpRequest, prefix: str) -> HttpResponse:
    claims = claims_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    found = claims.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    return _follow(request, [Match(c.get_absolute_url(), c.text, c.brain.name) for c in found])


def short_passage(request: HttpRequest, prefix: str, position: str) -> HttpResponse:
    sources = sources_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    matches = [
        Match(passage_path(s.brain.slug, s.pk, int(position), s.kind), s.title, s.brain.name)
        for s in sources.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    ]
    return _follow(request, matches)


def _follow(request: HttpRequest, matches: Sequence[Match]) -> HttpResponse:
    """Go to the only match, or let the reader choose among several."""
    if not matches:
        raise Http404
    if len(matches) == 1:
        return redirect(matches[0].path)
    return render(request, "memory/ambiguous.html", {"matches": matches})
