"""Single sign-on in a real browser, against a real OpenID Connect provider."""

import time

import pytest
from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from playwright.sync_api import expect

from tests.e2e.chromium import audit, sign_in
from tests.support.identity_provider import running_identity_provider
from tests.support.server import RunningServer


@pytest.fixture
def idp():
    with running_identity_provider() as provider:
        yield provider


@pytest.fixture
def server(idp, tmp_path):
    variables = {
        "RECOLLECT_OIDC_URL": idp.url,
        "RECOLLECT_OIDC_CLIENT_ID": "recollect",
        "RECOLLECT_OIDC_CLIENT_SECRET": "a client secret",
        "RECOLLECT_OIDC_NAME": "Acme ID",
        "RECOLLECT_OIDC_GROUP_MAP": "eng=Engineering",
        "RECOLLECT_SSO_ALLOWED_DOMAINS": "acme.example",
    }
    with RunningServer(tmp_path / "home", env=variables) as running:
        yield running


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def through_provider(page, sub, button="Continue with Acme ID"):
    audit(page)
    press(page, button)
    page.get_by_placeholder("sub").fill(sub)
    press(page, "Authorize")
    return page


def test_a_team_arrives_by_group_by_invitation_and_by_linking(server, idp, visit):
    idp.knows("ana", email="ana@acme.example", email_verified=True, groups=["eng"])
    ana = through_provider(visit("/accounts/"), "ana")
    expect(ana.get_by_role("main")).to_contain_text("Engineering")

    owner = visit("/new-brain/")
    sign_in(owner, server.owner_username, server.owner_password)
    owner.get_by_label("Name").fill("Shop")
    press(owner, "Create Brain")
    owner.wait_for_url("**/brains/shop/")
    owner.goto("/brains/shop/members/")
    owner.get_by_label("Give a").select_option("Team")
    owner.get_by_label("Name").fill("Engineering")
    press(owner, "Grant role")
    expect(owner.get_by_text("Role granted.")).to_be_visible()
    assert ana.request.get("/brains/shop/").ok

    idp.knows("ana", email="ana@acme.example", email_verified=True, groups=[])
    expect(through_provider(visit("/accounts/"), "ana")).to_have_url(f"{server.url}/accounts/")
    assert ana.request.get("/brains/shop/").status == 404

    press(owner, "Create invitation")
    link = owner.locator(".command code").inner_text()
    idp.knows("guest", email="guest@other.example", email_verified=True)
    expect(through_provider(visit(link), "guest")).to_have_url(f"{server.url}/brains/shop/")

    owner.goto("/accounts/")
    through_provider(owner, "boss", button="Link Acme ID")
    owner.get_by_role("link", name="Set up").click()
    owner.get_by_label("Password").fill(server.owner_password)
    press(owner, "Confirm")
    expect(owner.get_by_role("img", name="QR code").locator("path")).to_be_visible()
    audit(owner)
    secret = owner.locator(".command code").inner_text()
    code = format_hotp_value(hotp_value(secret, int(time.time()) // 30))
    owner.get_by_label("Authenticator code").fill(code)
    press(owner, "Turn on")
    recovery_code = owner.get_by_role("listitem").first.inner_text()

    again = through_provider(visit("/accounts/"), "boss")
    again.get_by_label("Code").fill(recovery_code)
    press(again, "Sign in")
    expect(again.get_by_role("main")).to_contain_text(f"Signed in as {server.owner_username}")
