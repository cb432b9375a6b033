from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from brains import operations as workspace
from brains.actors import Actor
from brains.errors import Invalid, NotFound
from brains.operation import invoke
from brains.portal import filters_from, in_brain
from memory.graph.drawing import draw
from memory.graph.operations import EXPLORE


@in_brain
def graph(request: HttpRequest, actor: Actor) -> HttpResponse:
    asked = filters_from(request, "node", "depth", "repository")
    context: dict[str, Any] = {
        "repositories": invoke(workspace.LIST_WORKSPACE, actor, {}).repositories
    }
    try:
        context["graph"] = found = invoke(EXPLORE, actor, asked)
    except (Invalid, NotFound) as error:
        context["problem"] = error.message
    else:
        context["drawing"] = draw(found) if "node" in asked else None
    return render(request, "memory/graph.html", context)
