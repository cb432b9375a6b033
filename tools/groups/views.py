"""The portal's pages for tool groups."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.core.operation import Operation, invoke
from brains.core.portal import in_brain, submit
from tools.groups.forms import GrantForm, GroupForm
from tools.groups.operations import DELETE, GRANT, LIST, REVOKE, UPDATE
from tools.groups.schemas import Grant, GrantsOutput, GroupOutput
from tools.models import ToolRight
from tools.rules import operations as rules
from tools.rules.forms import RuleForm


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
    rule_form = RuleForm(request.POST if "add_rule" in request.POST else None, shown.connections)
    operation: Operation[Any, GrantsOutput] = REVOKE if "revoke" in request.POST else GRANT
    if granted := submit(grant_form, operation, actor, group=name):
        news = [warning for warning in granted.warnings if warning not in shown.warnings]
        messages.success(request, " ".join(["Saved.", *news]))
    elif submit(policy_form, UPDATE, actor, group=name) or submit(rule_form, rules.ADD, actor):
        messages.success(request, "Saved.")
    elif "remove_rule" in request.POST:
        invoke(rules.REMOVE, actor, {"id": request.POST["remove_rule"]})
        messages.success(request, "Removed the rule.")
    else:
        context = {
            "group": shown,
            "holders": _rights_matrix(shown),
            "sharers": sum(grant.right == ToolRight.SHARE for grant in shown.grants),
            "rules": invoke(rules.LIST, actor, {"group": name}).items,
            "grant_form": grant_form,
            "policy_form": policy_form,
            "rule_form": rule_form,
        }
        return render(request, "tools/group.html", context)
    return redirect("tool_group", actor.brain.slug, name)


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
