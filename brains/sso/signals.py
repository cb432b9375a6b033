"""Audits the changes that allauth's own pages make to an account."""

from typing import Any

from allauth.account.signals import password_changed
from allauth.mfa.models import Authenticator
from allauth.mfa.signals import authenticator_added, authenticator_removed, authenticator_reset
from django.contrib.auth.models import User
from django.dispatch import Signal, receiver

from brains import audit

_VERBS = {authenticator_added: "add", authenticator_removed: "remove", authenticator_reset: "renew"}


@receiver(list(_VERBS))
def audit_second_factor(signal: Signal, user: User, authenticator: Authenticator, **_: Any) -> None:
    audit.record_in_admin(user, f"two_factor.{_VERBS[signal]}", user, kind=authenticator.type)


@receiver(password_changed)
def audit_password(user: User, **_: Any) -> None:
    audit.record_in_admin(user, "user.change_password", user)
