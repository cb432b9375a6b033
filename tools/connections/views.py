"""The portal's pages for connections."""

import shlex
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid
from brains.core.operation import invoke
from brains.core.portal import in_brain, submit
from tools.access import visible_runners
from tools.connections import operations
from tools.connections.forms import EditConnectionForm, NewConnectionForm
from tools.connections.schemas import ToolsOutput
from tools.models import Tool


@in_brain
def connections(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST, actor, {})
    return render(request, "tools/connections.html", {"connections": listing.items})


@in_brain
def connection(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = invoke(operations.INSPECT, actor, {"name": name})
    context = {
        "connection": shown,
        "command": shlex.join(shown.command or []),
        "allowing": shlex.join(["recollect", "runner", "allow", name, *shown.runner_options]),
        "approvals": Tool.Approval,
    }
    return render(request, "tools/connection.html", context)


@in_brain
def new_connection(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = NewConnectionForm(request.POST or None, **_form_options(actor))
    if added := submit(form, operations.CREATE, actor):
        return _after_discovery(request, actor, added)
    return render(request, "tools/connection_form.html", {"form": form})


@in_brain
def edit_connection(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = invoke(operations.INSPECT, actor, {"name": name})
    address = shown.url or shlex.join(shown.command or [])
    initial = {**dict(shown), **dict(shown.oauth or {}), "address": address}
    form = EditConnectionForm(request.POST or None, initial=initial, **_form_options(actor))
    if changed := submit(form, operations.UPDATE, actor, name=name):
        return _after_discovery(request, actor, changed)
    return render(request, "tools/connection_form.html", {"form": form, "connection": shown})


@require_POST
@in_brain
def decide(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    # A checkbox's value is the digest of the definition that was shown, then the tool's name.
    boxes = [value.partition(" ") for value in request.POST.getlist("tool")]
    digests = {tool: digest for digest, _, tool in boxes}
    chosen = {"name": name, "tools": list(digests)}
    match request.POST.get("action"):
        case "refresh":
            refreshed = invoke(operations.REFRESH, actor, {"name": name})
            return _after_discovery(request, actor, refreshed)
        case "delete":
            invoke(operations.DELETE, actor, {"name": name})
            messages.success(request, f"Removed {name}.")
            return redirect("tools", actor.brain.slug)
        case "approve" | "withhold" if not digests:
            messages.error(request, "Tick the tools first.")
        case "approve":
            approval = request.POST.get("approval") or None
            invoke(operations.APPROVE, actor, chosen | {"digests": digests, "approval": approval})
            messages.success(request, "Approved.")
        case "withhold":
            invoke(operations.WITHHOLD, actor, chosen)
            messages.success(request, "Withheld.")
        case _:
            raise Invalid("Choose approve, withhold, refresh or delete.")
    return redirect("connection", actor.brain.slug, name)


def _form_options(actor: Actor) -> dict[str, Any]:
    runners = [runner.name for runner in visible_runners(actor) if runner.name]
    return {"runners": runners, "is_superuser": actor.user.is_superuser}


def _after_discovery(request: HttpRequest, actor: Actor, answer: ToolsOutput) -> HttpResponse:
    if trouble := " ".join([*answer.warnings, answer.problem or ""]).strip():
        messages.error(request, trouble)
    elif answer.checked:
        messages.success(request, f"It lists {len(answer.tools)} tool{pluralize(answer.tools)}.")
    elif answer.account_url:
        messages.success(request, "Saved. Its tools are listed once an account is linked.")
    else:
        messages.success(request, "Saved.")
    return redirect("connection", actor.brain.slug, answer.name)
