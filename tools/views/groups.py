from typing import NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.actors import Actor
from brains.errors import NotFound
from brains.operation import invoke
from brains.portal import in_brain, submit
from tools.forms import GrantForm, GroupForm
from tools.groups import operations
from tools.groups.schemas import Grant, GroupOutput
from tools.models import ToolRight


class Holder(NamedTuple):
    """A row of the rights matrix."""

    kind: str
    name: str
    cells: list[tuple[ToolRight, Grant | None]]


@in_brain
def groups(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(
        request, "tools/groups.html", {"groups": invoke(operations.LIST, actor, {}).items}
    )


@in_brain
def group(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = next((g for g in invoke(operations.LIST, actor, {}).items if g.name == name), None)
    if shown is None:
        raise NotFound(f"There is no tool group '{name}' in this Brain.")
    grant_form = GrantForm(request.POST if "holder" in request.POST else None)
    policy_form = GroupForm(request.POST if "policy" in request.POST else None, initial=dict(shown))
    operation = operations.REVOKE if "revoke" in request.POST else operations.GRANT
    if submit(grant_form, operation, actor, group=name) or submit(
        policy_form, operations.UPDATE, actor, group=name
    ):
        messages.success(request, "Saved.")
        return redirect("tool_group", actor.brain.slug, name)
    context = {
        "group": shown,
        "holders": _matrix(shown),
        "grant_form": grant_form,
        "policy_form": policy_form,
    }
    return render(request, "tools/group.html", context)


@require_POST
@in_brain
def delete_group(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    invoke(operations.DELETE, actor, {"group": name})
    messages.success(request, f"Deleted {name}.")
    return redirect("tool_groups", actor.brain.slug)


def _matrix(group: GroupOutput) -> list[Holder]:
    held: dict[tuple[str, str], dict[ToolRight, Grant]] = {}
    for grant in group.grants:
        holder = ("user", grant.user) if grant.user else ("team", grant.team or "")
        held.setdefault(holder, {})[grant.right] = grant
    return [
        Holder(*holder, [(right, own.get(right)) for right in ToolRight])
        for holder, own in held.items()
    ]
