from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from memory import operations
from memory.models import Source
from memory.sources.selectors import list_versions
from memory.sources.turns import read_timeline
from memory.trees.operations import FORGET, INCLUDE, STATS

_PAGE = 100


@in_brain
def sessions(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = {"kind": Source.Kind.SESSION, **filters_from(request, "cursor")}
    listing = invoke(operations.LIST_SOURCES, actor, filters)
    return render(request, "memory/sessions.html", {"sessions": listing})


@in_brain
def sources(request: HttpRequest, actor: Actor) -> HttpResponse:
    imported = request.GET.get("kind") or [Source.Kind.DOCUMENT, Source.Kind.CONVERSATION]
    filters = {"kind": imported, **filters_from(request, "cursor")}
    listing = invoke(operations.LIST_SOURCES, actor, filters)
    return render(request, "memory/sources.html", {"sources": listing})


@in_brain
def indexed(request: HttpRequest, actor: Actor) -> HttpResponse:
    if glob := request.POST.get("glob"):
        invoke(INCLUDE, actor, {"id": request.POST.get("tree"), "glob": glob})
        messages.success(request, f"The next snapshot sends {glob} again.")
        return redirect("indexed", actor.brain.slug)
    if request.method == "POST":
        forgotten = invoke(FORGET, actor, {"id": request.POST.get("tree")})
        messages.success(request, f"Forgot {forgotten.files} file{pluralize(forgotten.files)}.")
        return redirect("indexed", actor.brain.slug)
    return render(request, "memory/indexed.html", {"stats": invoke(STATS, actor, {"limit": 200})})


@in_brain
def source(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    """The page of passages that holds position `at`."""
    at = request.GET.get("at", "")[:9]
    start = int(at) // _PAGE * _PAGE if at.isdecimal() else 0
    page = {"id": source_id, "start": start, "limit": _PAGE}
    found = invoke(operations.INSPECT_SOURCE, actor, page)
    is_session = found.kind == Source.Kind.SESSION
    context = {
        "source": found,
        "timeline": read_timeline(actor, source_id, start=start, limit=_PAGE)
        if is_session
        else None,
        "linked": int(at) if at.isdecimal() else None,
        "claims": invoke(operations.LIST_CLAIMS, actor, {"source": source_id}),
        "versions": [] if is_session else list_versions(actor, source_id),
        "previous": start - _PAGE if start else None,
    }
    return render(request, "memory/source.html", context)


@require_POST
@in_brain
def share(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    choice = {"id": source_id, "shared": request.POST.get("shared")}
    is_private = invoke(operations.SHARE_SESSION, actor, choice).private
    messages.success(request, f"{'Only you' if is_private else 'Every member'} can read it now.")
    return redirect("source", actor.brain.slug, source_id)
