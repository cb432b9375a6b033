"""A page's comments. A refusal becomes a toast, and leaves what was typed where it is."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from brains.core.actors import Actor
from brains.core.errors import invalid_argument
from brains.core.operation import Operation, invoke
from brains.core.portal import filters_from, in_brain, wants_fragment
from brains.templatetags.portal import local
from memory.wiki.comments import operations
from memory.wiki.comments.schemas import ChangedCommentOutput
from memory.wiki.views.pages import read_page

_RESOLVED_SHOWN = 20
# By the button that was pressed: its operation, and the fields that it takes.
_ACTIONS: dict[str, tuple[Operation[Any, ChangedCommentOutput], tuple[str, ...]]] = {
    "add": (operations.ADD_COMMENT, ("page", "text", "reply_to")),
    "edit": (operations.EDIT_COMMENT, ("id", "text")),
    "delete": (operations.DELETE_COMMENT, ("id",)),
    "resolve": (operations.RESOLVE_THREAD, ("id", "resolved")),
}


@in_brain
def resolved_comments(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    wanted = {"page": page_id, "resolved": True, "limit": _RESOLVED_SHOWN}
    threads = invoke(operations.LIST_COMMENTS, actor, wanted | filters_from(request, "cursor"))
    context = {"page": read_page(actor, id=page_id), "threads": threads}
    return render(request, "wiki/comments/resolved.html", context)


@require_POST
@in_brain
def change_comment(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    given = {**request.POST.dict(), "page": page_id}
    if (action := request.POST.get("do", "")) not in _ACTIONS:
        raise invalid_argument("do", f"Choose from {', '.join(_ACTIONS)}.")
    operation, fields = _ACTIONS[action]
    changed = invoke(operation, actor, {name: given[name] for name in fields if name in given})
    if not wants_fragment(request):
        for warning in changed.warnings:
            messages.warning(request, warning)
        return redirect(local(changed.url))
    threads = invoke(operations.LIST_COMMENTS, actor, {"page": page_id})
    return render(request, "wiki/comments/_section.html", {"threads": threads, "changed": changed})


@in_brain
def mentions(request: HttpRequest, actor: Actor) -> HttpResponse:
    people = invoke(operations.FIND_PEOPLE, actor, {"query": request.GET.get("q", "")})
    return render(request, "wiki/comments/_people.html", {"people": people.items})
