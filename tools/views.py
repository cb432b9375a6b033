"""The portal's pages for connections, tool groups and calls."""

import shlex
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.errors import Invalid, NotFound
from brains.core.operation import invoke
from brains.core.portal import filters_from, in_brain, submit
from tools.access import visible_runners
from tools.calls.operations import DECIDE, INSPECT, LIST
from tools.connections import operations
from tools.connections.schemas import ToolsOutput
from tools.forms import EditConnectionForm, GrantForm, GroupForm, NewConnectionForm
from tools.groups.operations import DELETE, GRANT, REVOKE, UPDATE
from tools.groups.operations import LIST as LIST_GROUPS
from tools.groups.schemas import Grant, GroupOutput
from tools.models import Call, State, Tool, ToolRight


@in_brain
def connections(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST, actor, {})
    return render(request, "tools/connections.html", {"connections": listing.items})


@in_brain
def connection(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = invoke(operations.INSPECT, actor, {"name": name})
    command = shlex.join(shown.command or [])
    context = {"connection": shown, "command": command, "approvals": Tool.Approval}
    return render(request, "tools/connection.html", context)


@in_brain
def new_connection(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = NewConnectionForm(request.POST or None, runners=_runner_names(actor))
    if added := submit(form, operations.CREATE, actor):
        return _after_discovery(request, actor, added)
    return render(request, "tools/connection_form.html", {"form": form})


@in_brain
def edit_connection(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = invoke(operations.INSPECT, actor, {"name": name})
    initial = {**dict(shown), "address": shown.url or shlex.join(shown.command or [])}
    form = EditConnectionForm(request.POST or None, initial=initial, runners=_runner_names(actor))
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


def _runner_names(actor: Actor) -> list[str]:
    return [runner.name for runner in visible_runners(actor) if runner.name]


def _after_discovery(request: HttpRequest, actor: Actor, answer: ToolsOutput) -> HttpResponse:
    if trouble := " ".join([*answer.warnings, answer.problem or ""]).strip():
        messages.error(request, trouble)
    else:
        messages.success(request, f"It lists {len(answer.tools)} tool{pluralize(answer.tools)}.")
    return redirect("connection", actor.brain.slug, answer.name)


@in_brain
def groups(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "tools/groups.html", {"groups": invoke(LIST_GROUPS, actor, {}).items})


@in_brain
def group(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = next((g for g in invoke(LIST_GROUPS, actor, {}).items if g.name == name), None)
    if shown is None:
        raise NotFound(f"There is no tool group '{name}' in this Brain.")
    grant_form = GrantForm(request.POST if "holder" in request.POST else None)
    policy_form = GroupForm(request.POST if "policy" in request.POST else None, initial=dict(shown))
    operation = REVOKE if "revoke" in request.POST else GRANT
    granted = submit(grant_form, operation, actor, group=name)
    if granted or submit(policy_form, UPDATE, actor, group=name):
        messages.success(request, "Saved.")
        return redirect("tool_group", actor.brain.slug, name)
    forms = {"grant_form": grant_form, "policy_form": policy_form}
    context = {"group": shown, "holders": _rights_matrix(shown), **forms}
    return render(request, "tools/group.html", context)


@require_POST
@in_brain
def delete_group(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    invoke(DELETE, actor, {"group": name})
    messages.success(request, f"Deleted {name}.")
    return redirect("tool_groups", actor.brain.slug)


def _rights_matrix(group: GroupOutput) -> list[dict[str, Any]]:
    """Return a row for each user or team, with its grant (or None) of each right."""
    rows: dict[tuple[str, str | None], dict[ToolRight, Grant | None]] = {}
    for grant in group.grants:
        holder = ("user", grant.user) if grant.user else ("team", grant.team)
        rows.setdefault(holder, dict.fromkeys(ToolRight))[grant.right] = grant
    return [{"kind": kind, "name": name, "cells": row} for (kind, name), row in rows.items()]


@in_brain
def calls(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(LIST, actor, filters_from(request, "state", "connection", "cursor"))
    return render(request, "tools/calls.html", {"listing": listing, "states": State})


@in_brain
def approvals(request: HttpRequest, actor: Actor) -> HttpResponse:
    waiting = {"state": State.AWAITING_APPROVAL, **filters_from(request, "cursor")}
    return render(request, "tools/approvals.html", {"listing": invoke(LIST, actor, waiting)})


@in_brain
def call(request: HttpRequest, actor: Actor, call_id: UUID) -> HttpResponse:
    if request.method == "POST":
        approve = request.POST.get("decision") == "approve"
        seal = request.POST.get("seal", "")
        invoke(DECIDE, actor, {"id": call_id, "approve": approve, "seal": seal})
        messages.success(request, "Approved." if approve else "Denied.")
        return redirect("call", actor.brain.slug, call_id)
    shown = invoke(INSPECT, actor, {"id": call_id})
    is_under_way = shown.state in Call.OPEN and shown.state != State.AWAITING_APPROVAL
    return render(request, "tools/call.html", {"call": shown, "is_under_way": is_under_way})
