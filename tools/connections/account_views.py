"""The portal's pages for linking an account to a connection."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_GET, require_POST

from brains.access import actor_for_user
from brains.core.actors import Actor
from brains.core.errors import Forbidden, Invalid, StateConflict
from brains.core.operation import invoke
from brains.core.portal import in_brain, signed_in, submit
from tools.connections import linking, operations
from tools.connections.forms import KeyForm
from tools.connections.schemas import AccountOutput
from tools.models import Auth

# The session's key for its authorizations that are under way, as pairs of `state` and attempt.
_ATTEMPTS = "oauth_attempts"
_MOST_ATTEMPTS = 5


@in_brain
def account(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    shown = invoke(operations.INSPECT, actor, {"name": name})
    if shown.auth == Auth.CREDENTIAL:
        return redirect("connection", actor.brain.slug, name)
    form = KeyForm(request.POST or None, initial={"url": shown.url})
    if linked := submit(form, operations.SET_KEY, actor, name=name):
        return _after_linking(request, actor, linked)
    is_shared = shown.auth == Auth.SHARED_OAUTH
    serving = (each for each in shown.accounts if is_shared or each.user == actor.user.username)
    context = {"connection": shown, "form": form, "account": next(serving, None)}
    return render(request, "tools/account.html", context)


@require_POST
@in_brain
def link(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    started = linking.start_oauth(actor, name)
    attempts = [
        *request.session.get(_ATTEMPTS, []),
        [started.state, started.attempt.model_dump_json()],
    ]
    request.session[_ATTEMPTS] = attempts[-_MOST_ATTEMPTS:]
    return redirect(started.url)


@require_GET
def oauth_callback(request: HttpRequest, issuer: str) -> HttpResponse:
    """Take the authorization server's answer, once, and only in the browser that asked for it."""
    attempts = dict(request.session.get(_ATTEMPTS, []))
    stored = attempts.pop(request.GET.get("state"), None)
    if stored is None:
        message = "Nothing was linked: this browser did not ask for that, or has done so already."
        messages.error(request, message)
        return redirect("/")
    request.session[_ATTEMPTS] = list(attempts.items())
    attempt = linking.Attempt.model_validate_json(stored)
    actor = actor_for_user(signed_in(request), attempt.brain)
    try:
        linked = linking.finish_oauth(actor, attempt, request.get_full_path())
    except (Forbidden, Invalid, StateConflict) as error:
        messages.error(request, error.message)
        return redirect("connection_account", attempt.brain, attempt.name)
    return _after_linking(request, actor, linked)


@require_POST
@in_brain
def unlink(request: HttpRequest, actor: Actor, name: str) -> HttpResponse:
    invoke(operations.UNLINK, actor, {"name": name, "user": request.POST.get("user") or None})
    messages.success(request, "Unlinked.")
    return redirect("connection_account", actor.brain.slug, name)


def _after_linking(request: HttpRequest, actor: Actor, linked: AccountOutput) -> HttpResponse:
    if linked.problem:
        messages.error(request, f"It is stored, but does not work yet. {linked.problem}")
        return redirect("connection_account", actor.brain.slug, linked.name)
    messages.success(request, "Linked.")
    return redirect("connection", actor.brain.slug, linked.name)
