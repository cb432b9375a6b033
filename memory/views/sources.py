from uuid import UUID

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from memory import operations
from memory.models import Source

_PAGE = 100


@in_brain
def sessions(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = {"kind": Source.Kind.SESSION, **filters_from(request, "cursor")}
    listing = invoke(operations.LIST_SOURCES, actor, filters)
    return render(request, "memory/sessions.html", {"sessions": listing})


@in_brain
def sources(request: HttpRequest, actor: Actor) -> HttpResponse:
    imported = [kind for kind in Source.Kind if kind != Source.Kind.SESSION]
    filters = {"kind": imported, **filters_from(request, "cursor")}
    listing = invoke(operations.LIST_SOURCES, actor, filters)
    return render(request, "memory/sources.html", {"sources": listing})


@in_brain
def source(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    """The page of passages that holds position `at`."""
    at = request.GET.get("at", "")[:9]
    start = int(at) // _PAGE * _PAGE if at.isdecimal() else 0
    page = {"id": source_id, "start": start, "limit": _PAGE}
    context = {
        "source": invoke(operations.INSPECT_SOURCE, actor, page),
        "claims": invoke(operations.LIST_CLAIMS, actor, {"source": source_id}),
        "previous": start - _PAGE if start else None,
    }
    return render(request, "memory/source.html", context)
