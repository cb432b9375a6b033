"""The portal's pages for skills."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, NotFound, StateConflict, TooLarge
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain
from skills import operations
from skills.forms import EditForm, ScopeForm, UploadForm, WriteForm
from skills.schemas import PublishOutput

_DECISIONS: dict[str, tuple[Any, str]] = {
    "enable": (operations.ENABLE, "Published. Sessions get it with their next prompt."),
    "disable": (operations.DISABLE, "Disabled. Hosts lose it with their next prompt."),
    "discard": (operations.DISCARD, "Discarded."),
    "rollback": (operations.ROLLBACK, "Rolled back."),
}


@in_brain
def skills(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST, actor, {"all": True})
    return render(request, "skills/skills.html", {"skills": listing.items})


@in_brain
def skill(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    which = {"name": name, **filters_from(request, "revision")}
    context = {
        "skill": invoke(operations.INSPECT, actor, which),
        "diff": invoke(operations.DIFF, actor, which) if "changes" in request.GET else None,
    }
    return render(request, "skills/skill.html", context)


@in_brain
def write(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = WriteForm(request.POST or None)
    outcome = None
    if form.is_valid():
        files = {form.cleaned_data["path"]: form.cleaned_data["text"]}
        outcome = _publish(request, actor, form, files=files, base_revision=0, **form.scope())
    return _respond(request, actor, "skills/write.html", outcome, form=form)


@in_brain
def edit(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    actor.require(Right.MANAGE)
    shown = invoke(operations.INSPECT, actor, {"name": name})
    path = request.GET.get("path") or next(iter(shown.files))
    if path not in shown.files:
        raise NotFound(f"{name} has no such file. Its page lists them.")
    initial = {**dict(shown), "path": path, "text": shown.files[path], "after": shown.revision}
    form = EditForm(request.POST or None, initial=initial)
    outcome = None
    if form.is_valid():
        files = shown.files | {path: form.cleaned_data["text"]}
        change = {"name": name, "files": files, "base_revision": form.cleaned_data["after"]}
        outcome = _publish(request, actor, form, **change, **form.scope())
        if form.errors:
            # Its author has now been told of the newer revision, and may overrule it.
            form.data = request.POST.dict() | {"after": shown.revision}
    return _respond(request, actor, "skills/write.html", outcome, form=form, skill=shown, path=path)


@in_brain
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    outcome = None
    if form.is_valid():
        scope = {name: value for name, value in form.scope().items() if value}
        outcome = _publish(request, actor, form, files=form.cleaned_data["files"], **scope)
        form.hold_files()
    return _respond(request, actor, "skills/upload.html", outcome, form=form)


@require_POST
@in_brain
def decide(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    action = request.POST.get("action", "")
    if action not in _DECISIONS:
        raise Invalid(f"Choose one of {', '.join(_DECISIONS)}.")
    operation, news = _DECISIONS[action]
    revision = {"revision": request.POST.get("revision")} if action == "rollback" else {}
    invoke(operation, actor, {"name": name, **revision})
    messages.success(request, news)
    slug = actor.brain.slug
    return redirect("skills", slug) if action == "discard" else redirect("skill", slug, name)


@require_POST
@in_brain
def draft(request: HttpRequest, actor: Actor, claim_id: UUID) -> HttpResponse:
    drafted = invoke(operations.DRAFT, actor, {"claim": claim_id})
    messages.success(request, "Drafted. Only managers see it until you publish it.")
    return redirect("skill", actor.brain.slug, drafted.name)


def _publish(
    request: HttpRequest, actor: Actor, form: ScopeForm, **arguments: Any
) -> PublishOutput | None:
    """Publish, or return the preview if it has warnings that the user has not confirmed."""
    try:
        preview = invoke(operations.PUBLISH, actor, arguments | {"preview": True})
        if preview.warnings and "confirmed" not in request.POST:
            return preview
        published = invoke(operations.PUBLISH, actor, arguments)
    except (StateConflict, Invalid, TooLarge) as error:
        form.add_error(None, error.message)
        return None
    news = f"Published revision {published.revision}." if published.changed else "Nothing is new."
    messages.success(request, news)
    return published.model_copy(update={"warnings": []})


def _respond(
    request: HttpRequest, actor: Actor, page: str, outcome: PublishOutput | None, **context: Any
) -> HttpResponse:
    if outcome and not outcome.warnings:
        return redirect("skill", actor.brain.slug, outcome.name)
    return render(request, page, {"preview": outcome, **context})
