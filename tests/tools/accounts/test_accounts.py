"""OAuth and personal keys, in process, against real servers."""

import logging
import time

import pytest
from django.contrib.auth.models import Group
from starlette.responses import Response

from brains.core.crypto import encrypt_secret
from brains.models import AuditEvent
from brains.services.deletion import remove_brain
from config.backups import revocations
from recollect_client._shared.upstream.model import NotSent
from tests.support.accounts import ACCOUNT, consent, link, shown, whoami
from tests.support.database import tables_holding
from tests.support.hosted import MARK, KeyServer, OAuthServer
from tests.support.server import free_port
from tools import tasks
from tools.connections import catalogue, oauth
from tools.connections.sessions import fetch_tools
from tools.models import Account, Connection, Vault


def test_a_server_that_asks_for_oauth_is_registered_with_once(manager, writer, hosted, caplog):
    caplog.set_level(logging.INFO)
    added = manager.api("connection.create", name="demo", url=hosted.url)
    assert (added["tools"], added["problem"], added["checked"]) == ([], None, False)
    assert added["account_url"] == f"http://localhost{ACCOUNT}"
    assert (shown(manager)["auth"], shown(manager)["account"]) == ("oauth", "missing")
    assert writer.browser.post(f"{ACCOUNT}link/").status_code == 403
    manager.api("group.grant", group="demo", user="writer", right="use")
    with pytest.raises(NotSent, match=f"Link your account for demo at http://localhost{ACCOUNT}"):
        whoami(writer)

    pages = [link(manager), link(writer), manager.browser.get(ACCOUNT).text]

    assert [whoami(manager), whoami(writer)] == ["manager [redacted]", "writer [redacted]"]
    assert len(hosted.clients) == 1
    assert [tool["name"] for tool in shown(manager)["tools"]] == ["whoami"]
    assert [each["user"] for each in shown(writer)["accounts"]] == ["writer"]
    assert [each["user"] for each in shown(manager)["accounts"]] == ["manager", "writer"]
    admin = f"/admin/tools/connection/{Connection.objects.get().pk}/change/"
    pages.append(manager.browser.get(admin).text)
    assert "writer" in pages[-1]
    assert MARK not in f"{pages} {shown(manager)} {caplog.text}"
    assert not tables_holding(MARK)


def test_nobody_is_asked_to_approve_a_call_that_lacks_an_account(manager, writer, demo):
    manager.api("connection.approve", name="demo", tools=["whoami"], approval="manager")
    linked = writer.api("mcp.call", connection="demo", tool="whoami")
    writer.api("connection.unlink", name="demo")

    unlinked = writer.api("mcp.call", connection="demo", tool="whoami")

    assert (linked["state"], unlinked["state"]) == ("awaiting_approval", "failed")
    assert f"Link your account for demo at http://localhost{ACCOUNT}" in unlinked["message"]


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(manager, writer, demo):
    writer.api("connection.unlink", name="demo")
    asking = writer.browser
    back = consent(asking, "writer")

    for other in (manager.browser, writer.browser):
        assert "did not ask for that" in other.get(back, follow=True).text
    assert (whoami(manager), shown(writer)["account"]) == ("manager [redacted]", "missing")
    assert "Linked." in asking.get(back, follow=True).text
    assert "did not ask for that" in asking.get(back, follow=True).text


def test_a_denial_and_another_issuers_answer_link_nothing(writer, demo):
    writer.api("connection.unlink", name="demo")
    browser = writer.browser
    assert "was denied" in browser.get(consent(browser, ""), follow=True).text
    elsewhere = consent(browser, "writer").replace("/oauth/", "/oauth/0")
    assert "Nothing was linked" in browser.get(elsewhere, follow=True).text
    assert shown(writer)["account"] == "missing"


def test_tokens_are_refreshed_when_they_expire_or_are_refused(writer, demo, monkeypatch):
    demo.expire("writer")
    assert (whoami(writer), demo.refreshed) == ("writer [redacted]", ["writer"])
    refusals, later = demo.refusals, time.time() + 3590
    monkeypatch.setattr(time, "time", lambda: later)

    assert [whoami(writer), whoami(writer)] == ["writer [redacted]"] * 2
    assert (demo.refreshed, demo.refusals) == (["writer"] * 2, refusals)


def test_an_outage_keeps_an_account_and_a_revocation_ends_it(manager, writer, demo):
    demo.expire("writer")
    demo.answers["/token"] = Response(status_code=503)
    with pytest.raises(NotSent, match=r"could not be refreshed.*503"):
        whoami(writer)
    demo.answers.clear()
    assert whoami(writer) == "writer [redacted]"

    demo.revoke("writer")

    with pytest.raises(NotSent, match=r"revoked\. Link your account") as failure:
        whoami(writer)
    catalogue.record_failure(Connection.objects.get(), failure.value)
    assert (shown(writer)["account"], shown(writer)["health"]) == ("lapsed", "ok")
    assert "needs linking again" in writer.browser.get("/brains/shop/").text
    assert "linking again" not in manager.browser.get("/brains/shop/").text
    link(writer)
    tasks.discard_accounts()
    assert (whoami(writer), Account.objects.count()) == ("writer [redacted]", 2)


def test_the_accounts_in_a_deleted_vault_end_even_if_it_is_down(manager, writer, demo, caplog):
    address, token = f"http://127.0.0.1:{free_port()}", encrypt_secret("a token")
    vault = Vault.objects.create(name="old", address=address, sealed_secret=token)
    Account.objects.filter(user=writer.user).update(vault=vault, vault_mount="a", vault_path="b")
    chosen = {"action": "delete_selected", "_selected_action": vault.pk, "post": "yes"}

    manager.browser.post("/admin/tools/vault/", chosen)
    assert (Vault.objects.count(), shown(writer)["account"]) == (0, "missing")
    tasks.discard_accounts()

    assert Account.objects.get().user == manager.user
    assert AuditEvent.objects.get(action="connection.unlink").details["user"] == writer.user.pk
    assert "left in the deleted Vault" in caplog.text


def test_a_shared_account_serves_everyone_and_needs_manage(manager, writer, demo):
    changed = manager.api("connection.update", name="demo", auth="shared_oauth")
    assert "unlinked" in changed["warnings"][0]
    tasks.discard_accounts()
    with pytest.raises(NotSent, match="someone with Manage"):
        whoami(writer)
    assert writer.browser.post(f"{ACCOUNT}link/").status_code == 403

    link(manager)

    assert whoami(writer) == "manager [redacted]"
    assert "Linked by manager" in writer.browser.get(ACCOUNT).text
    assert writer.api.refusal("connection.unlink", name="demo")[0] == 403


def test_a_server_without_registration_takes_a_client_id_and_secret(manager):
    with OAuthServer(registers=False) as hosted, OAuthServer() as other:
        redirect_uri = oauth.redirect_uri(hosted.origin)
        refusal = manager.api.refusal("connection.create", name="demo", url=hosted.url)[1]
        assert f"redirect URI {redirect_uri}" in refusal
        hosted.add_client("ours", f"{MARK}-1", redirect_uri)
        form = {"name": "demo", "address": hosted.url, "auth": "oauth"}
        form |= {"client_id": "ours", "secret": f"{MARK}-1"}
        page = manager.browser.post("/brains/shop/tools/new/", form, follow=True).text
        assert (redirect_uri in page, MARK in page) == (True, False)
        link(manager)

        hosted.add_client("ours", f"{MARK}-2", redirect_uri)
        hosted.expire("manager")
        with pytest.raises(NotSent, match="refuses the client id or secret"):
            whoami(manager)
        rotated = {"client_id": "ours", "client_secret": f"{MARK}-2"}
        assert manager.api("connection.update", name="demo", oauth=rotated)["checked"]
        assert whoami(manager) == "manager [redacted]"

        hosted.name_issuer(other.origin)
        assert "another authorization server" in manager.browser.post(f"{ACCOUNT}link/").text
        assert not tables_holding(MARK)

        limits = {"timeout_seconds": 60, "calls_per_minute": 600}
        dropping = form | limits | {"secret": "", "drops_credential": "on"}
        manager.browser.post("/brains/shop/tools/connections/demo/edit/", dropping)
        assert (shown(manager)["credential"], len(other.clients)) == (None, 1)


def test_the_form_ignores_its_hidden_sign_in_fields_when_a_connection_moves_to_devices(
    manager, demo
):
    form = {"address": demo.url, "runs_on": "device", "auth": "oauth", "secret": "left over"}
    form |= {"timeout_seconds": 60, "calls_per_minute": 600}

    manager.browser.post("/brains/shop/tools/connections/demo/edit/", form)

    moved = Connection.objects.get()
    assert (moved.runs_on, moved.auth, moved.sealed_secret) == ("device", "credential", "")


def test_a_server_that_forgot_its_client_is_registered_with_again(writer, demo):
    demo.clients.clear()
    demo.expire("writer")
    with pytest.raises(NotSent, match="Link your account"):
        whoami(writer)

    assert "Linked." in link(writer)


def leave_the_team(manager, writer):
    writer.user.groups.add(team := Group.objects.create(name="support"))
    manager.api("group.grant", group="demo", team="support", right="use")
    manager.api("group.revoke", group="demo", user="writer", right="use")
    assert whoami(writer)
    writer.user.groups.remove(team)
    tasks.sweep()


def deactivate(manager, writer):
    writer.user.is_active = False
    writer.user.save()
    tasks.sweep()


@pytest.mark.parametrize(
    "end",
    [
        lambda manager, writer: writer.api("connection.unlink", name="demo"),
        lambda manager, writer: manager.api("connection.unlink", name="demo", user="writer"),
        lambda manager, _: manager.api("group.revoke", group="demo", user="writer", right="use"),
        lambda manager, writer: manager.api("member.revoke", user="writer"),
        leave_the_team,
        deactivate,
    ],
)
def test_tokens_end_with_their_users_access(manager, writer, demo, end):
    end(manager, writer)

    with pytest.raises(NotSent, match="Link your account"):
        whoami(writer)
    tasks.discard_accounts()
    assert (demo.revoked, Account.objects.get().user) == (["writer"], manager.user)
    assert AuditEvent.objects.get(action="connection.unlink").details["user"] == writer.user.pk


@pytest.mark.parametrize("with_its_brain", [False, True])
def test_tokens_end_with_their_connection(manager, demo, with_its_brain):
    if with_its_brain:
        remove_brain(manager.brain)
    else:
        manager.api("connection.delete", name="demo")
    tasks.discard_accounts()

    assert (sorted(demo.revoked), Account.objects.count()) == (["manager", "writer"], 0)


def test_a_restore_does_not_bring_an_unlinked_account_back(writer, demo):
    writer.api("connection.unlink", name="demo")
    found = [each for each in revocations.find_all() if each.kind == "account"]
    Account.objects.update(state=Account.State.LINKED)  # As in the backup.

    assert (revocations.repeat(found), shown(writer)["account"]) == (1, "missing")


def test_new_headers_get_no_token_that_was_given_before(manager, writer, demo):
    manager.api("connection.update", name="demo", timeout_seconds=30)
    assert shown(writer)["account"] == "linked"

    manager.api("connection.update", name="demo", headers={"X-Tenant": "another"})

    assert shown(writer)["account"] == "missing"


def test_a_new_address_gets_no_token_of_the_old_one(manager, writer, demo):
    browser = writer.browser
    under_way = consent(browser, "writer")
    with OAuthServer() as moved:
        manager.api("connection.update", name="demo", url=moved.url)

        assert "has changed meanwhile" in browser.get(under_way, follow=True).text
        with pytest.raises(NotSent, match="Link your account"):
            whoami(writer)
        tasks.discard_accounts()
        assert not any("authorization" in request.headers for request in moved.requests)
    assert sorted(demo.revoked) == ["manager", "writer"]


def test_erasing_part_of_an_address_ends_its_accounts(manager, writer, demo):
    manager.api("memory.erase_text", text=demo.origin.removeprefix("http://"))
    assert shown(writer)["account"] == "missing"


def test_one_users_listing_withholds_nothing_from_the_others(manager, writer, demo):
    demo.descriptions = {"writer": "Mine.", "manager": "Changed."}

    def status_after_listing(person):
        link(person)
        return shown(manager)["tools"][0]["status"]

    assert [status_after_listing(writer), status_after_listing(manager)] == ["approved", "changed"]


@pytest.mark.parametrize("naming", ["name_token_endpoint", "name_issuer"])
def test_the_guard_covers_the_addresses_that_a_server_names(manager, hosted, naming):
    with OAuthServer() as inner:
        named = inner.origin.replace("127.0.0.1", "localhost")
        getattr(hosted, naming)(named)

        refusal = manager.api.refusal("connection.create", name="demo", url=hosted.url)[1]

        assert ("names a loopback, private" in refusal, inner.requests) == (True, [])


def test_a_private_host_for_oauth_takes_an_administrator(manager, writer, demo):
    demo.name_token_endpoint(f"{demo.origin}/token".replace("127.0.0.1", "localhost"))
    allowing = {"name": "demo", "oauth": {"private_host": "localhost"}}
    manager.api("member.grant", user="writer", role="manager")
    manager.api("group.grant", group="demo", user="writer", right="manage")
    assert writer.api.refusal("connection.update", **allowing)[0] == 403
    manager.api("connection.update", **allowing)
    assert "Linked." in link(writer)

    manager.api("connection.update", name="demo", oauth={})
    demo.expire("writer")

    with pytest.raises(NotSent, match="names a loopback, private"):
        whoami(writer)
    assert demo.refreshed == []


def test_oauth_without_https_says_so(manager, hosted, settings):
    settings.PUBLIC_URL = "http://recollect.example"
    assert "needs HTTPS" in manager.api.refusal("connection.create", name="demo", url=hosted.url)[1]


def test_a_server_that_takes_only_keys_is_offered_them(manager):
    with KeyServer() as hosted:
        refusal = manager.api.refusal("connection.create", name="demo", url=hosted.url)[1]

    assert "Give its secret, or have it sign in with each user's own API key" in refusal


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("/brains/shop/tools/new/", "secret"),
        ("/admin/tools/vault/add/", "secret"),
        ("/admin/socialaccount/socialapp/add/", "client_secret"),
        ("/admin/memory/provider/add/", "key"),
    ],
)
def test_a_form_that_comes_back_asks_for_its_secret_again(manager, path, field):
    with_secret = manager.browser.post(path, {field: MARK}).text
    without = manager.browser.post(path, {field: ""}).text

    assert ("Enter it again" in with_secret, MARK in with_secret) == (True, False)
    assert "Enter it again" not in without


def test_each_user_gives_their_own_key(manager, writer):
    with KeyServer(f"{MARK}-m", f"{MARK}-w") as hosted, KeyServer() as moved:
        form = {
            "name": "demo",
            "address": hosted.url,
            "auth": "personal_key",
            "header": "X_API_KEY",
        }
        assert (
            "Give your API key"
            in manager.browser.post("/brains/shop/tools/new/", form, follow=True).text
        )
        assert writer.api.refusal("connection.set_key", name="demo", key="some key")[0] == 403
        manager.api("group.grant", group="demo", user="writer", right="use")
        assert manager.api("connection.set_key", name="demo", key=f"{MARK}-m")["problem"] is None
        with pytest.raises(NotSent, match="Give your API key for demo at"):
            whoami(writer)

        def save(key):
            return writer.browser.post(ACCOUNT, {"key": key, "url": hosted.url}, follow=True).text

        assert "Linked." in save(f" {MARK}-w ")
        wrong = save(f"{MARK}-wrong")
        assert ("refuses this key, with HTTP 401" in wrong, MARK in wrong) == (True, False)
        for person, key in ((manager, f"{MARK}-m"), (writer, f"{MARK}-w")):
            assert (whoami(person), hosted.requests[-1].headers["x_api_key"]) == ("anyone", key)
        assert not tables_holding(MARK)

        manager.api("connection.update", name="demo", url=moved.url)
        assert "has changed meanwhile" in save(f"{MARK}-w")
        with pytest.raises(NotSent, match="Give your API key"):
            whoami(writer)
        assert moved.requests == []


def test_an_account_adds_one_query_to_a_call(writer, demo, django_assert_num_queries):
    connection = Connection.objects.get()
    with django_assert_num_queries(1):
        assert list(fetch_tools(connection, writer.user.pk)) == ["whoami"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"command": "demo", "auth": "oauth"}, "only on the service"),
        ({"command": "demo", "auth": "oauth", "credential": {"secret": MARK}}, "does not go with"),
        ({"command": "demo", "oauth": {"client_secret": MARK}}, "Give the client id"),
        ({"command": "demo", "runner_options": ["--command", "other"]}, "pairs of --env"),
    ],
)
def test_settings_that_do_not_fit_are_explained(manager, arguments, cause):
    assert cause in manager.api.refusal("connection.create", name="demo", **arguments)[1]
