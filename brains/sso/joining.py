"""The page that an invitation's link opens."""

from contextlib import suppress

from allauth.account.adapter import get_adapter
from allauth.account.utils import perform_login
from allauth.socialaccount.providers.base import AuthProcess
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from brains.access import access_invitation_by_link
from brains.errors import Conflict
from brains.forms import NewcomerForm
from brains.models import Invitation
from brains.services import invitations
from brains.sso.views import explaining_failure, leave_for, ways_in


@login_not_required
@never_cache
@explaining_failure
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Only a POST uses the link up, because chat programs fetch links to preview them."""
    invitation = access_invitation_by_link(secret)
    home = invitation.brain.get_absolute_url()
    if response := _if_just_accepted(request, invitation):
        return response
    invitations.require_open(invitation)
    if request.user.is_authenticated:
        if request.method == "POST":
            invitations.accept_invitation(invitation, request.user)
            messages.success(request, f"Welcome to {invitation.brain.name}.")
            return redirect(home)
        is_member = invitations.adds_nothing(invitation, request.user)
        return _page(request, invitation, is_member=is_member)
    if provider := request.POST.get("provider"):
        held = {"invitation": str(invitation.pk)}
        return leave_for(request, provider, AuthProcess.LOGIN, next_url=home, data=held)
    form = NewcomerForm(request.POST or None)
    if form.is_valid():
        typed = form.cleaned_data
        try:
            user = invitations.sign_up(invitation, typed["username"], typed["password1"])
        except Conflict as error:
            form.add_error(None, error.message)
        else:
            return _sign_in(request, user, invitation)
    # The twin of this request may have won the race just now.
    if form.is_bound and (
        response := _if_just_accepted(request, access_invitation_by_link(secret))
    ):
        return response
    insiders_only = not invitations.may_invite_outsiders(invitation.created_by)
    return _page(request, invitation, form=form, insiders_only=insiders_only, **ways_in())


def _if_just_accepted(request: HttpRequest, invitation: Invitation) -> HttpResponse | None:
    """Answer a double click, a reload or Back as the first request was answered."""
    if (user := invitation.accepted_by) is None:
        return None
    if request.user == user:
        return redirect(invitation.brain.get_absolute_url())
    typed = {"username": request.POST.get("username"), "password": request.POST.get("password1")}
    if typed["username"] == user.username and typed["password"]:
        # As at the sign-in page, with its limit on attempts.
        with suppress(ValidationError):
            if signed_in := get_adapter(request).authenticate(request, **typed):
                return _sign_in(request, signed_in, invitation)
    return None


def _sign_in(request: HttpRequest, user: User, invitation: Invitation) -> HttpResponse:
    home = invitation.brain.get_absolute_url()
    response: HttpResponse = perform_login(request, user, redirect_url=home)
    return response


def _page(request: HttpRequest, invitation: Invitation, **context: object) -> HttpResponse:
    return render(request, "brains/invitation.html", {"invitation": invitation, **context})
