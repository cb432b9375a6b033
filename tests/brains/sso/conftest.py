import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from config import env
from tests.support.identity_provider import running_identity_provider


@pytest.fixture(scope="session")
def idp():
    with running_identity_provider() as provider:
        yield provider


@pytest.fixture
def configure(db, settings, idp, monkeypatch):
    """Set the provider up as the environment would."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # The test client's host has no TLS.

    def configure(**more):
        variables = {"URL": idp.url, "CLIENT_ID": "id", "CLIENT_SECRET": "secret", "NAME": "Acme"}
        settings.SSO_PROVIDERS = env.sso_providers(
            {f"RECOLLECT_OIDC_{name}": value for name, value in (variables | more).items()}
        )

    settings.SSO_ALLOWED_DOMAINS = ["acme.example"]
    configure()
    return configure


@pytest.fixture
def arrive(idp, configure):
    """Sign in at the provider. Gives the last response, whose `client` is the browser."""

    def arrive(sub, *, at="/accounts/providers/sso/start/", form=None, browser=None, **claims):
        claims = {"email": f"{sub}@acme.example", "email_verified": True, **claims}
        idp.knows(sub, **{name: value for name, value in claims.items() if value is not None})
        browser = browser or Client()
        return idp.answer(browser, browser.post(at, form), sub=sub)

    return arrive


@pytest.fixture
def invite(manager):
    def invite(role="writer", by=manager, **form):
        page = by.browser.post("/brains/shop/members/invite/", {"role": role, "days": 7, **form})
        return re.search(r"/accounts/join/[\w-]+/", page.text)[0]

    return invite


@pytest.fixture
def who():
    def who(browser):
        user = User.objects.filter(pk=browser.session.get("_auth_user_id")).first()
        return user and user.username

    return who
