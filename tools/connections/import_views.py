"""The portal's pages for importing a .mcp.json: give it, preview it, and see what was added."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.core.errors import DomainError, Invalid
from brains.core.operation import invoke
from brains.core.portal import add_refusal, in_brain
from tools.connections import operations
from tools.connections.forms import ConfigurationForm

_VARIABLE = "variable:"


@in_brain
def preview(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = ConfigurationForm(request.POST or None, request.FILES or None)
    if form.is_valid():
        text = form.cleaned_data["text"]
        try:
            servers = invoke(operations.IMPORT, actor, {"text": text, "preview": True}).items
        except DomainError as error:
            add_refusal(form, error)
        else:
            context = {
                "servers": servers,
                "variables": dict.fromkeys(name for each in servers for name in each.variables),
                # The page carries the file to the next step, and must not show its secrets.
                "sealed": encrypt_secret(_label(actor) + text),
            }
            return render(request, "tools/import_servers.html", context)
    return render(request, "tools/import_form.html", {"form": form})


@require_POST
@in_brain
def confirm(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not (chosen := request.POST.getlist("server")):
        raise Invalid("No server was ticked, so none was added.")
    variables = {
        name.removeprefix(_VARIABLE): value
        for name, value in request.POST.items()
        if name.startswith(_VARIABLE) and value
    }
    arguments = {
        "text": _unseal(actor, request.POST.get("sealed", "")),
        "only": chosen,
        "variables": variables,
        "group": request.POST.get("group") or None,
    }
    servers = invoke(operations.IMPORT, actor, arguments).items
    return render(request, "tools/import_servers.html", {"servers": servers})


def _label(actor: Actor) -> str:
    """Return what marks a sealed text as this user's file, and as no other stored secret."""
    return f"configuration of {actor.user.pk}:"


def _unseal(actor: Actor, sealed: str) -> str:
    with suppress(CannotDecrypt):
        if (text := decrypt_secret(sealed)).startswith(label := _label(actor)):
            return text.removeprefix(label)
    raise Invalid("That preview is not yours, or is damaged. Give the file again.")
