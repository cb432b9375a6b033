"""The portal's pages for connecting agents, pairing, devices and runners."""

import json
import shlex
import sys
from pathlib import Path
from uuid import UUID

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from brains.access import actor_for_user, visible_brains
from brains.core.actors import Actor
from brains.core.errors import NotFound
from brains.core.operation import invoke
from brains.core.portal import in_brain, signed_in, submit
from brains.models import PERSONAL_SLUG
from brains.operations import CREATE_TOKEN
from runners import client_wheel, operations
from runners.devices import disconnect_device, list_devices
from runners.pairing import access_pairing
from runners.serving import operations as serving

# The Brain whose page gave the command, and which the pairing page then offers.
_PAIRING_BRAIN = "pairing_brain"


class HostTokenForm(forms.Form):
    name = forms.CharField(label="Host", max_length=100, initial="MCP client")
    read_only = forms.BooleanField(required=False)


@never_cache
@in_brain
def connect(request: HttpRequest, actor: Actor) -> HttpResponse:
    request.session[_PAIRING_BRAIN] = actor.brain.pk
    form = HostTokenForm(request.POST or None)
    issued = submit(form, CREATE_TOKEN, actor)
    entry = {
        "type": "http",
        "url": settings.PUBLIC_URL + reverse("mcp", args=[actor.brain.slug]),
        "headers": {"Authorization": f"Bearer {issued.token if issued else '<token>'}"},
    }
    context = {
        "server": settings.PUBLIC_URL,
        "wheel": _wheel_url(),
        "local_program": _local_program() if actor.user.is_superuser else None,
        "form": form,
        "issued": issued,
        "mcp_settings": json.dumps({"mcpServers": {"recollect": entry}}, indent=2),
    }
    return render(request, "runners/connect.html", context)


@in_brain
def runners(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        invoke(serving.REMOVE, actor, {"id": request.POST.get("runner")})
        messages.success(request, "Removed the runner.")
        return redirect("runners", actor.brain.slug)
    request.session[_PAIRING_BRAIN] = actor.brain.pk
    context = {
        "runners": invoke(serving.LIST, actor, {}).items,
        "install": f"pipx install --force 'recollect-client[runner] @ {_wheel_url()}'",
        "server": settings.PUBLIC_URL,
    }
    return render(request, "runners/runners.html", context)


@in_brain
def devices(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "runners/devices.html", {"devices": list_devices(actor)})


@require_POST
@in_brain
def disconnect(request: HttpRequest, actor: Actor, device_id: UUID) -> HttpResponse:
    messages.success(request, f"Disconnected {disconnect_device(actor, device_id).name}.")
    return redirect("devices", actor.brain.slug)


def pair(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        approve = request.POST.get("decision") == "approve"
        slug = request.POST.get("brain", "") if approve else PERSONAL_SLUG
        actor = actor_for_user(signed_in(request), slug)
        answer = {"code": request.POST.get("code", ""), "approve": approve}
        device = invoke(operations.DECIDE_PAIRING, actor, answer)
        context = {"device": device, "brain": actor.brain if approve else None}
        return render(request, "runners/paired.html", context)

    code = request.GET.get("code")
    try:
        pairing = access_pairing(code) if code else None
    except NotFound as error:
        return render(request, "runners/pair.html", {"problem": error.message}, status=404)
    offered = visible_brains(signed_in(request)).filter(pk=request.session.get(_PAIRING_BRAIN, 0))
    return render(request, "runners/pair.html", {"pairing": pairing, "offered": offered.first()})


def _wheel_url() -> str:
    return settings.PUBLIC_URL + reverse("client_wheel", args=[client_wheel.FILENAME])


def _local_program() -> str | None:
    """Return the path of the server's own `recollect`, which is seldom on its owner's PATH."""
    program = Path(sys.executable).with_name("recollect")
    return shlex.quote(str(program)) if program.exists() else None
