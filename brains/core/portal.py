"""What the portal's views share: the actor, the sidebar, fragments and forms."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, cast

from django.contrib.auth.models import User
from django.forms import Form
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render

from brains.access import actor_for_user, personal_brain_of, visible_brains
from brains.core.actors import Actor
from brains.core.errors import (
    DomainError,
    Fault,
    Forbidden,
    Invalid,
    InvalidArguments,
    NotFound,
    StateConflict,
)
from brains.core.operation import InputT, Operation, OutputT, invoke

View = Callable[..., HttpResponseBase]


def signed_in(request: HttpRequest) -> User:
    """Return the request's user. LoginRequiredMiddleware has turned anonymous ones away."""
    return cast(User, request.user)


def in_brain(view: View) -> View:
    """Decorate a view so that it gets an actor in place of the URL's slug."""

    @wraps(view)
    def resolve(request: HttpRequest, slug: str, **parts: Any) -> HttpResponseBase:
        actor = actor_for_user(signed_in(request), slug)
        request.actor = actor  # type: ignore[attr-defined]
        return view(request, actor, **parts)

    return resolve


def sidebar(request: HttpRequest) -> dict[str, Any]:
    """Add the actor and the user's Brains to every template's context."""
    if not hasattr(request, "user") or not request.user.is_authenticated:
        return {}
    personal_brain_of(request.user)
    brains = visible_brains(request.user).order_by("-owner", "name")
    return {"actor": getattr(request, "actor", None), "all_brains": brains}


def wants_fragment(request: HttpRequest) -> bool:
    return bool(request.htmx) and not request.htmx.boosted  # type: ignore[attr-defined]


def render_page_or_fragment(
    request: HttpRequest, page: str, fragment: str, context: Mapping[str, Any]
) -> HttpResponse:
    return render(request, fragment if wants_fragment(request) else page, context)


def filters_from(request: HttpRequest, *names: str) -> dict[str, str]:
    return {name: request.GET[name] for name in names if request.GET.get(name)}


def submit(
    form: Form, operation: Operation[InputT, OutputT], actor: Actor, **fixed: Any
) -> OutputT | None:
    """Run an operation on a form's values. On a refusal, add it to the form and return None."""
    if not form.is_valid():
        return None
    actor.require(operation.right)
    arguments = {name: value for name, value in form.cleaned_data.items() if value != ""}
    try:
        return invoke(operation, actor, arguments | fixed)
    except (StateConflict, Forbidden, Invalid, NotFound) as error:
        add_refusal(form, error)
        return None


def add_refusal(form: Form, error: DomainError) -> None:
    """Show an operation's refusal above a form, with its labels in place of arguments' names."""
    messages = [error.message]
    if isinstance(error, InvalidArguments):
        messages = [_word_for(form, fault) for fault in error.faults]
    # An argument that may take several forms has a fault for each of them.
    for message in dict.fromkeys(messages):
        form.add_error(None, message)


def _word_for(form: Form, fault: Fault) -> str:
    """Put the label of the argument's field, if it has one, before the fault.

    A form's `field_for` gives the field for each argument that has another name.
    """
    sentence = f"{fault.message.rstrip('.')}."
    field_for = getattr(form, "field_for", {})
    for argument in reversed(fault.argument.split(".")):
        if (name := field_for.get(argument, argument)) in form.fields:
            if fault.code == "string_pattern_mismatch":
                sentence = str(form.fields[name].error_messages.get("invalid", sentence))
            return f"{form[name].label}: {sentence}"
    # Pydantic's own messages, such as "Field required", mean nothing without their argument.
    return sentence if fault.code in ("", "value_error") else str(fault)
