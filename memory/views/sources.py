"""Pages that list, show, share and upload sources."""

import base64
from typing import Any, NamedTuple
from uuid import UUID

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, TooLarge
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain
from memory.claims.operations import LIST_CLAIMS
from memory.forms import UploadForm
from memory.models import Source
from memory.sources.operations import IMPORT_SOURCE, INSPECT_SOURCE, LIST_SOURCES, SHARE_SESSION
from memory.sources.schemas import ImportOutput
from memory.sources.selectors import list_versions, read_timeline
from memory.trees.operations import FORGET, INCLUDE, STATS
from recollect_client._shared.file_kinds import LARGEST_FILE

_PAGE = 100


@in_brain
def sessions(request: HttpRequest, actor: Actor) -> HttpResponse:
    filters = {"kind": Source.Kind.SESSION, **filters_from(request, "cursor")}
    listing = invoke(LIST_SOURCES, actor, filters)
    return render(request, "memory/sessions.html", {"sessions": listing})


@in_brain
def sources(request: HttpRequest, actor: Actor) -> HttpResponse:
    imported = request.GET.get("kind") or [Source.Kind.DOCUMENT, Source.Kind.CONVERSATION]
    filters = {"kind": imported, **filters_from(request, "cursor")}
    return render(request, "memory/sources.html", {"sources": invoke(LIST_SOURCES, actor, filters)})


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
    """Show the page of passages that holds the linked one."""
    linked = linked_position(request)
    start = (linked or 0) // _PAGE * _PAGE
    found = invoke(INSPECT_SOURCE, actor, {"id": source_id, "start": start, "limit": _PAGE})
    context: dict[str, Any] = {
        "source": found,
        "linked": linked,
        "claims": invoke(LIST_CLAIMS, actor, {"source": source_id}),
        "previous": start - _PAGE if start else None,
    }
    if found.kind == Source.Kind.SESSION:
        context["timeline"] = read_timeline(actor, source_id, start=start, limit=_PAGE)
    else:
        context["versions"] = list_versions(actor, source_id)
    return render(request, "memory/source.html", context)


def linked_position(request: HttpRequest) -> int | None:
    """Return the position of the passage that `?at=` names."""
    at = request.GET.get("at", "")[:9]
    return int(at) if at.isdecimal() else None


@require_POST
@in_brain
def share(request: HttpRequest, actor: Actor, source_id: UUID) -> HttpResponse:
    choice = {"id": source_id, "shared": request.POST.get("shared")}
    is_private = invoke(SHARE_SESSION, actor, choice).private
    messages.success(request, f"{'Only you' if is_private else 'Every member'} can read it now.")
    return redirect("source", actor.brain.slug, source_id)


class Outcome(NamedTuple):
    name: str
    stored: ImportOutput | None = None
    problem: str = ""


@in_brain
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.CONTRIBUTE)
    form = UploadForm(request.POST if request.method == "POST" else None)
    files = request.FILES.getlist("files") if form.is_valid() else []
    context = {"form": form, "outcomes": [_import(actor, file, form) for file in files]}
    # The page's script posts one file at a time, to show progress, and wants only its row.
    template = "memory/_uploaded.html" if "X-Upload" in request.headers else "memory/upload.html"
    return render(request, template, context)


def _import(actor: Actor, file: "UploadedFile[bytes]", form: UploadForm) -> Outcome:
    name = file.name or "upload"
    content = base64.b64encode(file.read(LARGEST_FILE + 1)).decode()
    options = {key: value for key, value in form.cleaned_data.items() if value != ""}
    arguments = {"title": name, "filename": name, "content_base64": content, **options}
    try:
        return Outcome(name, invoke(IMPORT_SOURCE, actor, arguments))
    except (Invalid, TooLarge) as error:
        return Outcome(name, problem=error.message.removeprefix(f"{name} cannot be imported. "))
