import re

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from brains.models import Role, Token
from brains.services.members import set_role
from tests.support.people import Caller


def test_only_a_digest_is_stored(writer):
    assert writer.api.secret not in str(list(Token.objects.values()))


def test_a_token_reaches_only_its_own_brain(writer, outsider):
    set_role(outsider.brain, writer.user, Role.MANAGER)
    assert writer.api.at("other").refusal("workspace.list")[0] == 404


def test_deactivating_a_user_ends_their_tokens(writer):
    writer.user.is_active = False
    writer.user.save()
    assert writer.api.refusal("workspace.list")[0] == 401


def test_a_read_only_token_recalls_but_does_not_write(writer):
    token = writer.token(read_only=True)
    assert token("memory.recall", query="anything")["items"] == []
    assert "read-only" in token.refusal("memory.contribute", text="A note.")[1]


def test_a_portal_token_does_not_reach_the_personal_brain_by_default(writer):
    writer.api("memory.contribute", text="I prefer tabs.", personal=True)
    page = writer.browser.post("/brains/shop/tokens/", {"name": "CI", "kind": "agent"}).text
    token = Caller(re.search(r"rcl_[\w-]+", page)[0], "shop")
    assert token.recalled("tabs") == []
    assert token.refusal("memory.contribute", text="Mine.", personal=True)[0] == 403
    assert token.at("personal").refusal("memory.list")[0] == 404
    assert writer.agent.recalled("tabs") == ["I prefer tabs."]


@pytest.fixture
def short_lived(manager):
    return Caller(manager.api("token.renew")["token"], "shop")


def test_a_short_lived_token_is_an_agent_token_that_cannot_renew_itself(short_lived):
    assert short_lived("workspace.list")["role"] == "manager"
    assert short_lived.refusal("token.list")[0] == 403
    assert short_lived.refusal("token.renew")[0] == 403


def test_a_short_lived_token_ends_with_its_parent(manager, short_lived):
    manager.api("token.revoke", id=manager.api.id)
    assert short_lived.refusal("workspace.list")[0] == 401


def test_a_short_lived_token_expires(short_lived):
    Token.objects.exclude(parent=None).update(expires_at=timezone.now())
    assert "expired" in short_lived.refusal("workspace.list")[1]


def test_only_a_manager_revokes_the_tokens_of_others(manager, writer, teammate):
    assert teammate.api.refusal("token.revoke", id=writer.agent.id)[0] == 404
    manager.api("token.revoke", id=writer.agent.id)
    assert writer.agent.refusal("workspace.list")[0] == 401


def test_issue_token_makes_what_is_missing(db, capsys):
    call_command("issue_token", "ci", "docs", "--create", "--role", "reader", "--agent")
    token = Caller(capsys.readouterr().out.splitlines()[-1], "docs")
    assert token("workspace.list")["role"] == "reader"
    assert token.refusal("token.list")[0] == 403
    assert token.at("personal")("memory.list")["items"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nobody", "shop"], "no user 'nobody'"),
        (["outsider", "nowhere"], "no Brain 'nowhere'"),
        (["outsider", "shop"], "has no role"),
        (["outsider", "Not a slug", "--create"], "slug"),
    ],
)
def test_issue_token_says_what_is_wrong(shop, outsider, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("issue_token", *arguments)


def test_a_username_in_another_case_names_the_same_account(manager, writer, capsys):
    call_command("issue_token", "Writer", "shop", "--create")
    assert Caller(capsys.readouterr().out.strip(), "shop")("workspace.list")["user"] == "writer"
    manager.api("member.grant", user="WRITER", role="reader")
    assert writer.api("workspace.list")["role"] == "reader"
