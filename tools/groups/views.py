"""The portal's pages for tool groups."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.core.operation import invoke
from brains.core.portal import in_brain, submit
from tools.groups.forms import GrantForm, GroupForm
from tools.groups.operations import DELETE, GRANT, LIST, REVOKE, UPDATE
from tools.groups.schemas import Grant, GroupOutput
from tools.models import ToolRight


@in_brain
def groups(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "tools/groups.html", {"groups": invoke(LIST, actor, {}).items})


@in_brain
def group(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = next((g for g in invoke(LIST, actor, {}).items if g.name == name), None)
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
