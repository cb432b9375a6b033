from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import urlencode
from django_htmx.http import push_url

from brains import operations as workspace
from brains.actors import Actor
from brains.operation import invoke
from brains.portal import in_brain, submit
from memory import operations
from memory.forms import AskForm
from memory.llm.backlog import active_policy


@in_brain
def ask(request: HttpRequest, actor: Actor) -> HttpResponse:
    """A link shows the evidence. Only a posted form may spend the model's budget."""
    is_posted = request.method == "POST"
    linked = request.GET if request.GET.get("question") else None
    repositories = invoke(workspace.LIST_WORKSPACE, actor, {}).repositories
    form = AskForm(request.POST if is_posted else linked, repositories)
    context = {
        "form": form,
        "result": submit(form, operations.ASK, actor, use_model=is_posted),
        "repositories": repositories,
        "has_model": active_policy(actor.brain.pk) is not None,
    }
    response = render(request, "memory/ask.html", context)
    asked = {name: value for name in form.fields if (value := form.data.get(name))}
    return push_url(response, f"{request.path}?{urlencode(asked)}") if is_posted else response
