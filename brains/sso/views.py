"""The pages for signing in, for a user's own account and for accepting an invitation."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.utils import get_next_redirect_url, perform_login
from allauth.account.views import LoginView
from allauth.mfa.base import views as second_factor
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.providers.base import AuthProcess
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from requests import RequestException

from brains.access import access_invitation_by_link
from brains.core.errors import DomainError, StateConflict
from brains.core.portal import signed_in
from brains.forms import SignUpForm
from brains.models import Invitation
from brains.services import members
from brains.sso import identities, providers

logger = logging.getLogger(__name__)


def render_failures(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Decorate a sign-in view to show its errors on a page that needs no account."""

    @wraps(view)
    def explain(request: HttpRequest, **parts: Any) -> HttpResponse:
        try:
            return view(request, **parts)
        except DomainError as error:
            reason, status = error.message, error.status
        except RequestException as error:
            logger.warning("A sign-in provider did not answer: %r", error)
            reason = "The provider did not answer as it should. The server's log says why."
            status = 502
        return render(request, "account/refused.html", {"reason": reason}, status=status)

    return explain


class SignInView(LoginView):  # type: ignore[misc]
    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return {**super().get_context_data(**context), **_sign_in_options()}


@login_not_required
def ask_for_code(request: HttpRequest) -> HttpResponse:
    response: HttpResponse = second_factor.authenticate(request)
    if response.get("Location") == reverse("account_login") and not request.user.is_authenticated:
        # Two-factor was turned off meanwhile. The sign-in page would send this attempt back here.
        request.session.flush()
    return response


@login_not_required
@require_POST
@render_failures
def start(request: HttpRequest, provider: str) -> HttpResponse:
    next_url = get_next_redirect_url(request)
    return _redirect_to_provider(request, provider, AuthProcess.LOGIN, next_url=next_url)


@require_POST
@render_failures
def link(request: HttpRequest, provider: str) -> HttpResponse:
    return _redirect_to_provider(request, provider, AuthProcess.CONNECT)


@require_POST
@render_failures
def unlink(request: HttpRequest, provider: str) -> HttpResponse:
    identities.unlink(signed_in(request), provider)
    messages.success(request, "Provider unlinked.")
    return redirect("account")


@never_cache
def account(request: HttpRequest) -> HttpResponse:
    user = signed_in(request)
    linked = {identity.provider: identity for identity in SocialAccount.objects.filter(user=user)}
    factors = {factor.type: factor for factor in Authenticator.objects.filter(user=user)}
    context = {
        "has_password": identities.can_use_password(user),
        "factors": factors,
        "providers": [
            {"id": provider, "name": name, "identity": linked.get(provider)}
            for provider, name in providers.names().items()
        ],
        "groups": user.groups.order_by("name"),
    }
    return render(request, "account/account.html", context)


@login_not_required
@never_cache
@render_failures
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """Show an invitation. Only a POST accepts it, since chat programs preview links."""
    invitation = access_invitation_by_link(secret)
    home = invitation.brain.get_absolute_url()
    if response := _repeat_acceptance(request, invitation):
        return response
    members.require_open(invitation)
    context: dict[str, Any] = {"invitation": invitation}
    if request.user.is_authenticated:
        if request.method == "POST":
            members.accept_invitation(invitation, request.user)
            messages.success(request, f"Welcome to {invitation.brain.name}.")
            return redirect(home)
        context["is_member"] = members.already_has_role(invitation, request.user)
        return render(request, "brains/invitation.html", context)
    if provider := request.POST.get("provider"):
        held = {"invitation": str(invitation.pk)}
        return _redirect_to_provider(request, provider, AuthProcess.LOGIN, next_url=home, data=held)
    form = SignUpForm(request.POST or None)
    if form.is_valid():
        typed = form.cleaned_data
        try:
            user = members.sign_up(invitation, typed["username"], typed["password1"])
        except StateConflict as error:
            form.add_error(None, error.message)
        else:
            return _sign_in(request, user, invitation)
    if form.is_bound:  # The other half of a double click may have just accepted it.
        invitation.refresh_from_db()
        if response := _repeat_acceptance(request, invitation):
            return response
    insiders_only = not members.may_invite_outsiders(invitation.created_by)
    context.update(form=form, insiders_only=insiders_only, **_sign_in_options())
    return render(request, "brains/invitation.html", context)


def _repeat_acceptance(request: HttpRequest, invitation: Invitation) -> HttpResponse | None:
    """Answer a double click, a reload or Back as the first request was answered."""
    if (user := invitation.accepted_by) is None:
        return None
    if request.user == user:
        return redirect(invitation.brain.get_absolute_url())
    typed = {"username": request.POST.get("username"), "password": request.POST.get("password1")}
    if typed["username"] == user.username and typed["password"]:
        # As at the sign-in page, with its limit on attempts.
        with suppress(ValidationError):
            if verified := get_adapter(request).authenticate(request, **typed):
                return _sign_in(request, verified, invitation)
    return None


def _sign_in(request: HttpRequest, user: User, invitation: Invitation) -> HttpResponse:
    home = invitation.brain.get_absolute_url()
    response: HttpResponse = perform_login(request, user, redirect_url=home)
    return response


def _redirect_to_provider(
    request: HttpRequest, provider: str, process: str, **state: Any
) -> HttpResponse:
    chosen = providers.with_secret(provider).get_provider(request)
    try:
        response: HttpResponse = chosen.redirect(request, process, **state)
    except (AttributeError, KeyError, TypeError) as error:
        logger.warning("The discovery document of %s is incomplete: %r", provider, error)
        raise RequestException("Its discovery document lacks the endpoints.") from error
    return response


def _sign_in_options() -> dict[str, Any]:
    return {"providers": providers.names(), "sso_only": settings.SSO_ONLY}
