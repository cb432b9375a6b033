"""The portal's pages for a Brain's settings, members, tokens, repositories and activity."""

from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.models import User
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from brains import operations
from brains.access import actor_for_user, role_in
from brains.activity import LIST, Filters, action_families, export_csv
from brains.core.actors import Actor, Right, Surface
from brains.core.downloads import as_download
from brains.core.errors import Invalid
from brains.core.operation import invoke, parse
from brains.core.portal import filters_from, in_brain, render_page_or_fragment, signed_in, submit
from brains.forms import BrainForm, EditBrainForm, InvitationForm, MemberForm, MergeForm, TokenForm
from brains.models import PERSONAL_SLUG
from brains.schemas import MemberInput
from brains.selectors import indirect_access
from brains.services.members import find_holder, may_invite_outsiders, role_held

# Both forms on the Members page have a `role` field, whose HTML ids must differ.
_INVITATION_IDS = "invitation_%s"
_EDITABLE = ("name", "description", "slug")
_FILTERS = ("action", "user", "surface", "since", "until")


def index(request: HttpRequest) -> HttpResponse:
    return render(request, "brains/index.html")


def new_brain(request: HttpRequest) -> HttpResponse:
    form = BrainForm(request.POST or None)
    actor = actor_for_user(signed_in(request), PERSONAL_SLUG)
    if brain := submit(form, operations.CREATE_BRAIN, actor):
        messages.success(request, f"Created {brain.name}.")
        return redirect("home", brain.slug)
    return render(request, "brains/new.html", {"form": form})


@in_brain
def general(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    form = EditBrainForm(request.POST or None, initial=model_to_dict(actor.brain, _EDITABLE))
    if form.is_valid() and (
        brain := submit(form, operations.UPDATE_BRAIN, actor, **form.cleaned_data)
    ):
        messages.success(request, "Saved.")
        return redirect("general", brain.slug)
    return render(request, "brains/general.html", {"form": form})


@in_brain
def members(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = MemberForm(request.POST or None)
    if submit(form, operations.GRANT_ROLE, actor):
        return _after_role_change(request, actor, "Role granted.")
    return _render_members(request, actor, form=form)


@never_cache
@require_POST
@in_brain
def invite(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = InvitationForm(request.POST, auto_id=_INVITATION_IDS)
    if invited := submit(form, operations.CREATE_INVITATION, actor):
        return _render_members(request, actor, invited=invited)
    return _render_members(request, actor, invitation_form=form)


@require_POST
@in_brain
def revoke_invitation(request: HttpRequest, actor: Actor, invitation_id: UUID) -> HttpResponse:
    invoke(operations.REVOKE_INVITATION, actor, {"id": invitation_id})
    messages.success(request, "Invitation revoked.")
    return redirect("members", actor.brain.slug)


@in_brain
def remove_member(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    naming = {name: (request.POST or request.GET).get(name) for name in ("user", "team")}
    if not any(naming.values()):
        return redirect("members", actor.brain.slug)
    holder = find_holder(parse(MemberInput, naming))
    ways_in = indirect_access(actor.brain, holder) if isinstance(holder, User) else []
    if not role_held(actor.brain, holder):
        messages.info(request, f"{holder} has no role of their own here any more.")
        return redirect("members", actor.brain.slug)
    if request.method != "POST":
        context = {"holder": holder, "is_team": bool(naming["team"]), "ways_in": ways_in}
        return render(request, "brains/remove_member.html", context)
    invoke(operations.REVOKE_ROLE, actor, naming)
    rest = f" {holder} still has access {' and '.join(ways_in)}." if ways_in else ""
    return _after_role_change(request, actor, f"Role removed.{rest}")


def _render_members(request: HttpRequest, actor: Actor, **changed: Any) -> HttpResponse:
    context: dict[str, Any] = {
        "form": MemberForm(),
        "invitation_form": InvitationForm(auto_id=_INVITATION_IDS),
        "members": invoke(operations.LIST_MEMBERS, actor, {}).items,
    }
    if actor.can_manage:
        context["invitations"] = invoke(operations.LIST_INVITATIONS, actor, {}).items
        context["insiders_only"] = not may_invite_outsiders(actor.user)
    return render(request, "brains/members.html", context | changed)


def _after_role_change(request: HttpRequest, actor: Actor, news: str) -> HttpResponse:
    messages.success(request, news)
    still_a_member = role_in(actor.user, actor.brain)
    return redirect("members", actor.brain.slug) if still_a_member else redirect("index")


@never_cache
@in_brain
def tokens(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = TokenForm(request.POST or None)
    issued = submit(form, operations.CREATE_TOKEN, actor)
    context = {
        "form": TokenForm() if issued else form,
        "issued": issued,
        "tokens": invoke(operations.LIST_TOKENS, actor, {}).items,
    }
    return render(request, "brains/tokens.html", context)


@require_POST
@in_brain
def revoke_token(request: HttpRequest, actor: Actor, token_id: UUID) -> HttpResponse:
    token = invoke(operations.REVOKE_TOKEN, actor, {"id": token_id})
    messages.success(request, f"Revoked the token of {token.device}.")
    return redirect("tokens", actor.brain.slug)


@in_brain
def repositories(request: HttpRequest, actor: Actor) -> HttpResponse:
    listing = invoke(operations.LIST_REPOSITORIES, actor, {})
    form = MergeForm(request.POST or None, [each.key for each in listing.items])
    if submit(form, operations.MERGE_REPOSITORIES, actor):
        messages.success(request, "Merged. Claims that contradict each other will go to Review.")
        return redirect("repositories", actor.brain.slug)
    ages = {each.key: each.created_at for each in listing.items}
    offers = [
        (each.key, older)
        for each in listing.items
        for older in each.look_alikes
        if ages[older] < each.created_at
    ]
    context = {"repositories": listing.items, "offers": offers, "form": form}
    return render(request, "brains/repositories.html", context)


@require_POST
@in_brain
def keep_repository_apart(request: HttpRequest, actor: Actor) -> HttpResponse:
    name = request.POST.get("repository", "")
    invoke(operations.KEEP_REPOSITORY_APART, actor, {"repository": name})
    messages.success(request, f"{name} is a repository of its own.")
    return redirect("repositories", actor.brain.slug)


@in_brain
def activity(request: HttpRequest, actor: Actor) -> HttpResponse:
    context: dict[str, object] = {"families": action_families(actor), "surfaces": list(Surface)}
    try:
        filters = filters_from(request, *_FILTERS, "cursor")
        context["listing"] = invoke(LIST, actor, filters)
    except Invalid as error:
        context["problem"] = error.message
    return render_page_or_fragment(request, "activity/log.html", "activity/_events.html", context)


@in_brain
def export_activity(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    filters = parse(Filters, filters_from(request, *_FILTERS))
    name, write = f"{actor.brain.slug}-activity.csv", partial(export_csv, actor, filters)
    return as_download(request, write, name=name, content_type="text/csv; charset=utf-8")
