"""Codes, refresh tokens, and each way in which a client's sign-in ends."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.utils import timezone

from brains.models import AuditEvent, Device, OAuthCredential, Token
from brains.oauth.tasks import delete_lapsed
from tests.support.console import act
from tests.support.oauth import OAuthClient, answer_in, resource


@pytest.fixture
def editor(writer):
    return OAuthClient().sign_in(writer.browser)


def let_time_pass(**span):
    past = timedelta(**span)
    OAuthCredential.objects.update(expires_at=F("expires_at") - past, spent_at=F("spent_at") - past)
    Token.objects.update(expires_at=F("expires_at") - past)


def test_a_code_works_once_and_only_for_the_client_that_asked(writer):
    editor = OAuthClient(token_endpoint_auth_method="client_secret_post")
    code = answer_in(editor.decide(writer.browser))["code"]
    for change, error in (
        ({"code_verifier": "w" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"client_secret": "another"}, "invalid_client"),
        ({"client_id": OAuthClient().id, "client_secret": None}, "invalid_grant"),
        ({"client_id": "\x00"}, "invalid_request"),
        ({"resource": resource("personal")}, "invalid_target"),
        ({"resource": "shop"}, "invalid_target"),
    ):
        assert editor.exchange(code, **change).json()["error"] == error, change

    issued = editor.exchange(code, resource=resource("shop"))
    assert (issued.json()["expires_in"], "no-store" in issued["Cache-Control"]) == (3600, True)
    assert editor.exchange(code).json()["error"] == "invalid_grant"


def test_an_access_token_expires_and_a_refresh_replaces_both_tokens(editor):
    first = editor.tokens
    let_time_pass(minutes=61)
    assert editor.api.refusal("memory.list")[0] == 401

    assert editor.refresh().json()["refresh_token"] != first["refresh_token"]
    assert editor.api.claims() == []


def test_a_spent_refresh_token_is_refused_and_later_ends_the_sign_in(editor):
    spent = editor.tokens["refresh_token"]
    editor.refresh()
    assert editor.refresh(refresh_token=spent).json()["error"] == "invalid_grant"
    assert editor.refresh().status_code == 200

    let_time_pass(minutes=2)
    editor.refresh(refresh_token=spent)
    assert editor.is_cut_off()
    assert AuditEvent.objects.get(action="token.revoke").details["reason"] == "reused"


def test_a_refused_refresh_does_not_use_the_token_up(editor, manager):
    manager.api("brain.update", slug="store")
    assert editor.refresh(resource=resource("store")).json()["error"] == "invalid_target"
    assert editor.refresh(resource=resource("shop")).status_code == 200


def test_refreshing_is_limited(editor):
    assert [editor.refresh().status_code for _ in range(30)] == [200] * 29 + [429]


def test_disconnecting_ends_that_client_alone(editor, writer):
    other = OAuthClient(client_name="Chat").sign_in(writer.browser)
    device = Device.objects.get(name="Editor (MCP client)")
    writer.browser.post(f"/brains/shop/devices/{device.pk}/disconnect/")

    assert editor.is_cut_off()
    assert not other.is_cut_off()


def test_removal_ends_it_and_an_unused_code_for_good(editor, writer, manager):
    code = answer_in(editor.decide(writer.browser))["code"]
    manager.api("member.revoke", user="writer")
    manager.api("member.grant", user="writer", role="writer")

    assert editor.is_cut_off()
    assert editor.exchange(code).json()["error"] == "invalid_grant"


def test_deactivation_ends_it_for_good(editor, writer):
    for writer.user.is_active in (False, True):
        writer.user.save()
    assert editor.is_cut_off()


def test_offboarding_ends_it(editor, writer, manager, superuser):
    act(superuser.browser, "offboard", writer.user, confirmed="yes")
    assert editor.is_cut_off()


def test_deleting_the_brain_ends_it(editor, shop, superuser):
    superuser.browser.post(f"/admin/brains/brain/{shop.pk}/delete/", {"post": "yes"})
    assert editor.is_cut_off()


def test_a_new_password_ends_refreshing(editor, writer):
    writer.user.set_password("another password")
    writer.user.save()
    assert editor.refresh().json()["error"] == "invalid_grant"


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_a_client_signs_itself_out(editor, writer, client, kind):
    for secret in (editor.tokens[kind], writer.agent.secret, "unknown"):
        assert client.post("/oauth/revoke", {"token": secret}).status_code == 200

    assert editor.is_cut_off()
    assert writer.agent.claims() == []


def test_a_sign_in_that_is_abandoned_or_idle_lapses(editor, writer):
    def live():
        tokens = Token.objects.filter(device__key__startswith="oauth:", parent=None)
        return tokens.filter(revoked_at=None).count()

    editor.decide(writer.browser)
    let_time_pass(days=29)
    delete_lapsed()
    assert live() == 1

    let_time_pass(days=3)
    delete_lapsed()
    assert (live(), OAuthCredential.objects.filter(expires_at__lt=timezone.now()).count()) == (0, 0)
    assert editor.is_cut_off()


def test_a_signed_in_client_gets_each_text_once(editor, writer):
    writer.api("memory.contribute", text="Invoices round half-even.")
    call = {"name": "memory.recall", "arguments": {"query": "invoices"}}

    assert editor.api.rpc("tools/call", call).text.count("Invoices round half-even.") == 1
