import shlex
import sys
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from brains.access import actor_for_user
from brains.actors import Actor
from brains.errors import NotFound
from brains.models import PERSONAL_SLUG
from brains.operation import invoke
from brains.portal import in_brain, signed_in
from runners import operations
from runners.pairing import access_pending_pairing


@in_brain
def connect(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "server": settings.PUBLIC_URL,
        "mcp_url": settings.PUBLIC_URL + reverse("mcp", args=[actor.brain.slug]),
        "local_program": _local_program() if actor.user.is_superuser else None,
    }
    return render(request, "runners/connect.html", context)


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
        pairing = access_pending_pairing(code) if code else None
    except NotFound as error:
        return render(request, "runners/pair.html", {"problem": error.message}, status=404)
    return render(request, "runners/pair.html", {"pairing": pairing})


def _local_program() -> str | None:
    """Whoever runs the server already has the client, though seldom on their PATH."""
    program = Path(sys.executable).with_name("recollect")
    return shlex.quote(str(program)) if program.exists() else None
