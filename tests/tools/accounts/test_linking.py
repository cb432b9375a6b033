"""Keys and tokens that cannot be put to use."""

import pytest
from starlette.responses import Response

from brains.core.crypto import encrypt_secret
from tests.support.accounts import link, shown, whoami
from tests.support.hosted import KeyServer
from tests.support.server import free_port
from tools.connections import accounts
from tools.connections.sessions import use_link
from tools.models import Account, Connection, Vault


@pytest.fixture
def keyed(manager):
    """The manager has given the first of its two keys."""
    with KeyServer("first key", "second key") as server:
        manager.api("connection.create", name="demo", url=server.url, auth="personal_key")
        manager.api("connection.set_key", name="demo", key="first key")
        yield server


@pytest.mark.parametrize(("key", "status"), [("mistyped key", 401), ("second key", 403)])
def test_a_refused_key_leaves_the_working_one_and_its_session(manager, keyed, key, status):
    def session():
        return use_link(Connection.objects.get(), manager.user.pk, lambda link: link.session)

    before = session()
    keyed.answers["/mcp"] = Response(status_code=403)

    refusal = manager.api.refusal("connection.set_key", name="demo", key=key)

    keyed.answers.clear()
    assert (refusal[0], f"refuses this key, with HTTP {status}" in refusal[1]) == (400, True)
    assert (whoami(manager), keyed.seen[-1], Account.objects.count()) == ("anyone", "first key", 1)
    assert session() is before


def test_a_key_can_be_set_while_its_server_is_down(manager, keyed):
    keyed.answers["/mcp"] = Response(status_code=503)

    answer = manager.api("connection.set_key", name="demo", key="second key")

    keyed.answers.clear()
    assert (answer["linked"], "503" in answer["problem"]) == (True, True)
    assert (whoami(manager), keyed.seen[-1]) == ("anyone", "second key")


@pytest.mark.parametrize("revokes", [True, False])
def test_tokens_that_vault_does_not_take_are_revoked(manager, hosted, caplog, revokes):
    address, token = f"http://127.0.0.1:{free_port()}", encrypt_secret("a token")
    vault = Vault.objects.create(name="down", address=address, sealed_secret=token)
    vault.prefixes.create(brain=manager.brain, prefix="teams/shop", keeps_accounts=True)
    manager.api("connection.create", name="demo", url=hosted.url)
    if not revokes:
        hosted.answers["/revoke"] = Response(status_code=503)

    assert "Nothing was linked. Vault cannot be reached." in link(manager)

    assert (not hosted.renewable, "did not revoke" not in caplog.text) == (revokes, revokes)
    assert shown(manager)["account"] == "missing"


def test_tokens_are_revoked_if_the_connection_changes_while_they_are_stored(
    manager, hosted, monkeypatch
):
    def change_first(*arguments):
        manager.api("connection.update", name="demo", headers={"X-Tenant": "another"})
        return draft_account(*arguments)

    manager.api("connection.create", name="demo", url=hosted.url)
    draft_account = accounts.draft_account
    monkeypatch.setattr(accounts, "draft_account", change_first)

    assert "has changed meanwhile" in link(manager)
    assert (hosted.access, hosted.renewable) == ({}, {})
