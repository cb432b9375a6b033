"""Recollect sends no e-mail, so allauth's pages that need it are left out."""

from allauth.account import views as account
from allauth.mfa.base import views as second_factor
from allauth.socialaccount.providers.github import views as github
from allauth.socialaccount.providers.google import views as google
from allauth.socialaccount.providers.openid_connect import views as oidc
from django.urls import include, path
from django.views.generic import RedirectView

from brains.sso import views
from brains.sso.views import render_failures

_TO_ACCOUNT = RedirectView.as_view(pattern_name="account")

urlpatterns = [
    path("", views.account, name="account"),
    path("login/", views.SignInView.as_view(), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("signup/", account.signup, name="account_signup"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("join/<slug:secret>/", views.join, name="join"),
    path("confirm/", account.reauthenticate, name="account_reauthenticate"),
    path("password/change/", account.password_change, name="account_change_password"),
    # With a password of their own, someone whom the provider has let go could still sign in.
    path("password/set/", _TO_ACCOUNT, name="account_set_password"),
    path("two-factor/", _TO_ACCOUNT, name="mfa_index"),
    path("two-factor/code/", views.ask_for_code, name="mfa_authenticate"),
    path("two-factor/confirm/", second_factor.reauthenticate, name="mfa_reauthenticate"),
    path("two-factor/app/", include("allauth.mfa.totp.urls")),
    path("two-factor/recovery-codes/", include("allauth.mfa.recovery_codes.urls")),
    path("providers/<slug:provider>/start/", views.start, name="start_sign_in"),
    path("providers/<slug:provider>/link/", views.link, name="link_provider"),
    path("providers/<slug:provider>/unlink/", views.unlink, name="unlink_provider"),
    path("github/callback/", render_failures(github.oauth2_callback), name="github_callback"),
    path("google/callback/", render_failures(google.oauth2_callback), name="google_callback"),
    path(
        "oidc/<slug:provider_id>/callback/",
        render_failures(oidc.callback),
        name="openid_connect_callback",
    ),
]
