"""The inbox's page, and its count in the sidebar."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.access import actor_for_user
from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import in_brain, signed_in
from config.inbox.selectors import MOST_COUNTED, count_waiting, list_waiting
from memory.wiki.comments.operations import DISMISS_NOTICE


def inbox(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    if request.method == "POST":
        actor = actor_for_user(user, request.POST.get("brain", ""))
        invoke(DISMISS_NOTICE, actor, {"id": request.POST.get("comment")})
        return redirect(request.path)
    return render(request, "inbox/inbox.html", {"listings": list(list_waiting(user))})


@in_brain
def inbox_in_brain(request: HttpRequest, actor: Actor) -> HttpResponse:
    """Show the same inbox, and keep the sidebar of the Brain that the user came from."""
    return inbox(request)


def sidebar_count(request: HttpRequest) -> dict[str, Any]:
    """Give templates the count as a function, so that a page without the sidebar never asks."""

    def inbox_count() -> str:
        count = count_waiting(signed_in(request)) if request.user.is_authenticated else 0
        return f"{MOST_COUNTED}+" if count > MOST_COUNTED else str(count or "")

    return {"inbox_count": inbox_count}
