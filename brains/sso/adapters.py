"""Allauth's adapters, and receivers that audit the changes that its pages make to accounts."""

import logging
from copy import copy
from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.signals import password_changed
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.mfa.adapter import DefaultMFAAdapter
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added, authenticator_removed, authenticator_reset
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.base import AuthProcess
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.dispatch import Signal, receiver
from django.http import HttpRequest
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac

from brains import audit
from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.core.errors import StateConflict, Unauthenticated
from brains.core.portal import signed_in
from brains.models import Invitation
from brains.services.accounts import find_user
from brains.sso import identities, providers

logger = logging.getLogger(__name__)

_VERBS = {authenticator_added: "add", authenticator_removed: "remove", authenticator_reset: "renew"}


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    error_messages = DefaultAccountAdapter.error_messages | {
        "too_many_login_attempts": "Too many failed attempts. Wait five minutes, then try again."
    }

    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        # Someone who is signed in is only confirming a change to their account.
        if settings.SSO_ONLY and not request.user.is_authenticated:
            raise ValidationError("This server takes no passwords. Use single sign-on.")
        # allauth counts failures by host and username. Each of our host names must share one count.
        any_host = copy(request)
        any_host.get_host = lambda: "recollect"  # type: ignore[method-assign]
        super().pre_authenticate(any_host, username=_attempts_key(credentials.get("username", "")))

    def get_password_change_redirect_url(self, request: HttpRequest) -> str:
        return reverse("account")


def _attempts_key(username: str) -> str:
    """Return what failed sign-ins are counted under. A new password starts a new count."""
    user = find_user(username)
    password = salted_hmac("sign-in attempts", user.password).hexdigest() if user else ""
    return f"{username.casefold()}:{password}"


class ProviderAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def list_apps(
        self, request: HttpRequest, provider: str | None = None, client_id: str | None = None
    ) -> list[SocialApp]:
        return [
            app
            for name, app in providers.configured().items()
            if provider in (None, name, app.provider) and client_id in (None, app.client_id)
        ]

    def get_app(
        self, request: HttpRequest, provider: str, client_id: str | None = None
    ) -> SocialApp:
        # A sign-in that paused for a second factor names its provider by kind and client.
        matches = self.list_apps(request, provider, client_id)
        return providers.with_secret(providers.id_of(matches[0]) if matches else provider)

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Find or create the account here, so that allauth's sign-up by e-mail never runs."""
        if sociallogin.state.get("process") == AuthProcess.CONNECT:
            if not request.user.is_authenticated:
                raise Unauthenticated("You were signed out. Sign in, then link the provider.")
            identities.link(signed_in(request), sociallogin)
            messages.success(request, f"Linked {sociallogin.provider.app.name}.")
            raise ImmediateHttpResponse(redirect("account"))
        invited = (sociallogin.state.get("data") or {}).get("invitation")
        invitation = Invitation.objects.filter(pk=invited).first() if invited else None
        sociallogin.user = identities.find_or_create_user(sociallogin, invitation)

    def on_authentication_error(
        self,
        request: HttpRequest,
        provider: Any,
        error: str | None = None,
        exception: Exception | None = None,
        extra_context: dict[str, Any] | None = None,
    ) -> None:
        name = provider.app.name
        if request.GET.get("error") == "access_denied":
            raise Unauthenticated(f"The sign-in was cancelled or refused at {name}.")
        if "state" not in (extra_context or {}):
            raise Unauthenticated("This sign-in has expired, or began in another browser.")
        logger.warning("Sign-in through %s failed: %r", name, exception or request.GET.get("error"))
        raise Unauthenticated(f"{name} did not confirm the sign-in. The server's log says why.")


class SecondFactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return encrypt_secret(text)

    def decrypt(self, encrypted_text: str) -> str:
        try:
            return decrypt_secret(encrypted_text)
        except CannotDecrypt:
            raise StateConflict(
                "Your second factor was stored under another secret key. Ask whoever runs this "
                "server to run `recollect manage reset_two_factor` for you."
            ) from None


@receiver(list(_VERBS))
def audit_second_factor(signal: Signal, user: User, authenticator: Authenticator, **_: Any) -> None:
    audit.record_in_admin(user, f"two_factor.{_VERBS[signal]}", user, kind=authenticator.type)


@receiver(password_changed)
def audit_password(user: User, **_: Any) -> None:
    audit.record_in_admin(user, "user.change_password", user)
