"""The consent page, and what the token that comes of it may do."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from brains.models import AuditEvent, Device, OAuthCredential
from tests.support.database import tables_holding
from tests.support.oauth import CALLBACK, OAuthClient, answer_in, resource
from tests.support.people import Person


@pytest.fixture
def editor(db):
    return OAuthClient()


def test_consent_gives_an_agent_token_for_one_brain(editor, manager, outsider):
    Person("manager", outsider.brain, manager.role)
    manager.api("memory.contribute", text="My kestrel is called Kes.", personal=True)
    claim = manager.api("memory.contribute", text="The kestrel rota is weekly.")["id"]

    agent = editor.sign_in(manager.browser).api

    assert agent.recalled("kestrel") == ["The kestrel rota is weekly."]
    assert agent.refusal("memory.withdraw", id=claim, reason="No")[0] == 403
    assert agent.refusal("token.renew")[0] == 403
    assert [agent.at(slug).refusal("memory.list")[0] for slug in ("other", "personal")] == [404] * 2
    assert "Editor (MCP client)" in manager.browser.get("/brains/shop/devices/").text
    assert AuditEvent.objects.filter(action="token.create").first().user == manager.user
    for secret in (editor.tokens["access_token"], editor.tokens["refresh_token"]):
        assert not tables_holding(secret)


def test_the_user_chooses_read_only_and_the_personal_brain(editor, writer):
    writer.api("memory.contribute", text="My kestrel is called Kes.", personal=True)
    editor.sign_in(writer.browser, read_only="on", personal="on").refresh()

    assert editor.api.recalled("kestrel") == ["My kestrel is called Kes."]
    assert editor.api.refusal("memory.contribute", text="Tag first.")[0] == 403


def test_the_token_follows_its_users_role(editor, manager, writer):
    editor.sign_in(writer.browser).api("memory.contribute", text="Tag first.")
    manager.api("member.grant", user="writer", role="reader")
    assert editor.api.refusal("memory.contribute", text="Tag last.")[0] == 403


def test_the_token_costs_as_many_queries_as_any_other(editor, writer):
    def queries(caller):
        caller("workspace.list")
        with CaptureQueriesContext(connection) as made:
            caller("workspace.list")
        return len(made)

    assert queries(editor.sign_in(writer.browser, personal="on").api) == queries(writer.agent)


def test_the_page_names_the_client_the_brain_and_the_way_back(reader):
    page = reader.browser.get(OAuthClient(client_name='Ed" & {{ co }}').link()).text
    for words in ("Ed&quot; &amp; {{ co }}", "Shop (shop)", CALLBACK, "reader, a reader"):
        assert words in page
    assert "save claims" not in page


def test_a_client_that_names_no_brain_gets_the_one_that_its_user_picks(editor, writer, outsider):
    link = editor.link(resource=None, scope="brain offline_access")
    assert editor.decide(writer.browser, link, brain="other").status_code == 404
    assert editor.sign_in(writer.browser, link, brain="shop").api.claims() == []


def test_a_client_cannot_take_over_a_device_by_its_name(editor, writer):
    own = Device.objects.create(user=writer.user, name="Editor (MCP client)")
    editor.sign_in(writer.browser).sign_in(writer.browser)

    assert not own.tokens.exists()
    assert (
        Device.objects.get(name="Editor (MCP client) (2)").tokens.filter(parent=None).count() == 2
    )


def test_denying_tells_the_client_and_grants_nothing(editor, writer):
    answer = answer_in(editor.decide(writer.browser, action="deny"))
    assert answer == {"error": "access_denied", "state": "the state"}
    assert not OAuthCredential.objects.exists()


def test_consent_needs_a_member_who_presses_the_button(editor, writer, outsider, client):
    assert client.get(editor.link(prompt="none"))["Location"].startswith("/accounts/login/")
    assert outsider.browser.get(editor.link()).status_code == 404
    editor.sign_in(writer.browser)
    assert "Allow" in writer.browser.get(editor.link(prompt="none")).text

    strict = Client(enforce_csrf_checks=True)
    strict.force_login(writer.user)
    assert editor.decide(strict, csrfmiddlewaretoken="").status_code == 403
    assert writer.browser.post(editor.link(), {"action": "grant"}).status_code == 400


@pytest.mark.parametrize(
    "change",
    [
        {"code_challenge": None},
        {"code_challenge_method": "plain"},
        {"response_type": "token"},
        {"response_type": "code id_token", "scope": "openid"},
        {"response_type": None},
        {"response_mode": "fragment"},
        {"scope": "openid", "prompt": "none"},
        {"redirect_uri": "https://elsewhere.example/callback"},
        {"redirect_uri": "http://chat.example@127.0.0.1/callback"},
        {"client_id": "\x00"},
        {"resource": "https://elsewhere.example/api/brains/shop/mcp/agent"},
        {"resource": "http://testserver/api/brains/shop/memory/list"},
        {"resource": "http://testserver"},
        {"resource": [resource("shop"), resource("personal")]},
    ],
)
def test_a_bad_request_is_explained_and_sends_the_browser_nowhere(writer, change):
    with_a_secret = OAuthClient(token_endpoint_auth_method="client_secret_post")
    page = writer.browser.get(with_a_secret.link(**change))
    assert (page.status_code, "This client cannot sign in" in page.text) == (400, True)
