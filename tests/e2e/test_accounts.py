"""Users' own accounts at a real OAuth server, through Chromium, kept in a real Vault."""

import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from brains.core.crypto import encrypt_secret
from recollect_client._shared.upstream.model import NotSent
from recollect_client._shared.upstream.vault import VaultLogin, read_secret
from recollect_client.client import Client, RecollectError
from tests.e2e.chromium import audit, sign_in
from tests.e2e.conftest import PASSWORD
from tests.e2e.vault import READER, approle, confine, running_vault
from tests.plugin.machine import eventually
from tests.support.hosted import MARK, OAuthServer
from tests.support.upstreams import call, text_of
from tests.support.web import logged
from tools.models import Vault

ACCOUNTS = "teams/shop/recollect-accounts"
# As the documentation gives it.
POLICY = f"""
path "secret/data/teams/shop/*" {{ capabilities = ["read"] }}
path "secret/data/{ACCOUNTS}/*" {{ capabilities = ["create", "read", "update"] }}
path "secret/metadata/{ACCOUNTS}/*" {{ capabilities = ["delete"] }}
"""
IN_ANOTHER_PROCESS = """
from django.contrib.auth.models import User
from tools.connections.sessions import fetch_tools
from tools.models import Connection
fetch_tools(Connection.objects.get(brain__slug={!r}), User.objects.get(username="alice").pk)
"""
ROWS_WITH_TOKENS = """
from tools.models import Account
print(Account.objects.filter(connection__brain__slug={!r}).exclude(sealed_secret="").count())
"""


@pytest.fixture
def vault(tmp_path):
    with running_vault(tmp_path, tls=True) as client:
        yield client


@pytest.fixture
def hosted():
    with OAuthServer() as server:
        yield server


def link(page, name, outcome="Linked."):
    audit(page)
    page.get_by_role("button", name=re.compile("Link (account|again)")).click()
    page.get_by_label("Account", exact=True).fill(name)
    page.get_by_role("button", name="Allow").click()
    page.get_by_text(re.compile(rf"^\s*{outcome}")).wait_for()


def test_two_users_call_as_themselves_across_a_refresh_and_a_revocation(
    server, browser, browsers, team, visit, vault, hosted
):
    def kept_in_vault():
        return vault.secrets.kv.v2.list_secrets(ACCOUNTS)["data"]["keys"]

    def whoami(name):
        answers.append(answer := call(agents[name], "whoami"))
        return text_of(answer) if answer["result"] else answer["message"]

    vault.sys.create_or_update_policy("accounts", POLICY)
    login = approle(vault, "ci/roles", "accounts")
    settings = {"approle_mount": "ci/roles", "ca_certificate": vault.authority.read_text()}
    confine(server, browser, team, vault, *login, keeps_accounts=True, **settings)
    address = team.call("connection.create", name="demo", url=hosted.url)["account_url"]
    agents, pages, answers = {}, {}, []
    for name in ("alice", "bob"):
        token = server.issue_token(name, team.brain, role="writer", agent=True)
        agents[name] = Client(server.url, team.brain, token)
        team.call("group.grant", group="demo", user=name, right="use")
        sign_in(pages.setdefault(name, visit(address)), name, PASSWORD)
    team.call("group.grant", group="demo", user="alice", right="manage")

    pages["alice"].get_by_text("Not linked").wait_for()
    link(pages["alice"], "alice")
    assert team.call("connection.approve", name="demo")["tools"] == ["whoami"]
    assert f"Link your account for demo at {address}" in whoami("bob")
    vault.sys.create_or_update_policy("accounts", READER)
    link(pages["bob"], "carol", outcome="Nothing was linked. Vault refuses a write")
    assert hosted.revoked.pop() == "carol"
    vault.sys.create_or_update_policy("accounts", POLICY)
    link(pages["bob"], "bob")
    assert [whoami("alice"), whoami("bob")] == ["alice [redacted]", "bob [redacted]"]
    assert (len(kept_in_vault()), len(hosted.clients)) == (2, 1)
    theirs = {"vault_path": f"{ACCOUNTS}/{kept_in_vault()[0]}", "vault_key": "secret"}
    with pytest.raises(RecollectError, match="users' own accounts"):
        team.call("connection.create", name="other", url=hosted.url, credential=theirs)

    # Another process begins the refresh, which the server holds up until six calls want it too.
    hosted.expire("alice")
    hosted.may_refresh.clear()
    with ThreadPoolExecutor(7) as pool:
        other = pool.submit(server.manage, "shell", "-c", IN_ANOTHER_PROCESS.format(team.brain))
        eventually(lambda: hosted.refreshed)
        refusals = hosted.refusals
        waiting = [pool.submit(whoami, "alice") for _ in range(6)]
        eventually(lambda: hosted.refusals >= refusals + 6)
        hosted.may_refresh.set()
    other.result()
    assert {each.result() for each in waiting} == {"alice [redacted]"}
    assert (hosted.refreshed, whoami("bob")) == (["alice"], "bob [redacted]")

    vault.sys.create_or_update_policy("accounts", READER)
    hosted.expire("bob")
    assert "Vault refuses a write" in whoami("bob")
    assert hosted.refreshed == ["alice"]
    vault.sys.create_or_update_policy("accounts", POLICY)

    hosted.revoke("bob")
    assert f"revoked. Link your account for demo at {address}" in whoami("bob")
    assert whoami("alice") == "alice [redacted]"
    assert team.call("connection.list")["items"][0]["health"] == "ok"
    pages["bob"].goto(address)
    link(pages["bob"], "bob")
    assert whoami("bob") == "bob [redacted]"

    team.call("member.revoke", user="bob")
    eventually(lambda: hosted.revoked == ["bob"] and len(kept_in_vault()) == 1)
    assert hosted.callers == ["alice", "bob", *["alice"] * 6, "bob", "alice", "bob"]
    assert MARK not in f"{answers} {pages['alice'].content()} {server.output} {logged(server)}"

    script = f"from tools.models import Vault; print(Vault.objects.get(name={team.brain!r}).pk)"
    vault_id = server.manage("shell", "-c", script).split()[-1]
    browser.submit(f"{server.url}/admin/tools/vault/{vault_id}/delete/", post="yes")
    assert f"Link your account for demo at {address}" in whoami("alice")
    eventually(
        lambda: hosted.revoked == ["bob", "alice"] and not vault.list(f"secret/metadata/{ACCOUNTS}")
    )


def test_a_link_outlasts_vault_failing_in_the_middle_of_a_refresh(
    server, browser, browsers, team, visit, vault, hosted
):
    def rows_with_tokens():
        return server.manage("shell", "-c", ROWS_WITH_TOKENS.format(team.brain)).split()[-1]

    vault.sys.create_or_update_policy("accounts", POLICY)
    login, authority = approle(vault, policy="accounts"), vault.authority.read_text()
    confine(server, browser, team, vault, *login, keeps_accounts=True, ca_certificate=authority)
    page = visit(team.call("connection.create", name="demo", url=hosted.url)["account_url"])
    sign_in(page, server.owner_username, server.owner_password)
    link(page, "alice")
    team.call("connection.approve", name="demo")
    team.call("group.grant", group="demo", user=server.owner_username, right="use")

    hosted.expire("alice")
    hosted.may_refresh.clear()
    with ThreadPoolExecutor(1) as pool:
        refreshing = pool.submit(call, team, "whoami")
        eventually(lambda: hosted.refreshed)
        vault.sys.create_or_update_policy("accounts", 'path "none" { capabilities = ["deny"] }')
        hosted.may_refresh.set()
    assert text_of(refreshing.result()) == "alice [redacted]"
    assert text_of(call(team, "whoami")) == "alice [redacted]"
    assert (hosted.refreshed, rows_with_tokens()) == (["alice"], "1")

    vault.sys.create_or_update_policy("accounts", POLICY)
    assert text_of(call(team, "whoami")) == "alice [redacted]"
    assert rows_with_tokens() == "0"
    hosted.expire("alice")
    assert text_of(call(team, "whoami")) == "alice [redacted]"
    assert MARK not in f"{server.output} {logged(server)}"


def test_the_form_shows_only_the_fields_of_the_chosen_way_to_sign_in(server, team, visit):
    page = visit(f"/brains/{team.brain}/tools/new/")
    sign_in(page, server.owner_username, server.owner_password)
    for_oauth = ["client_id", "secret", "vault_path", "scopes", "private_host"]

    for way, names in {
        "credential": ["secret", "vault_path", "header"],
        "oauth": for_oauth,
        "shared_oauth": for_oauth,
        "personal_key": ["header"],
    }.items():
        page.get_by_label("Signs in with").select_option(way)
        shown = page.locator("[data-auth]:visible").all()
        assert [field.get_attribute("name") for field in shown] == names

    signing_in = page.locator("[name=auth]:visible, [data-auth]:visible")
    for address, place, count in [
        ("npx demo", "", 0),
        ("https://mcp.example", "device", 0),
        ("https://mcp.example", "", 2),
    ]:
        page.get_by_label("Address").fill(address)
        page.get_by_label("Runs on").select_option(place)
        assert signing_in.count() == count


@pytest.mark.parametrize("auth", ["token", "approle"])
def test_vaults_health_names_what_its_policy_lacks_for_accounts(superuser, vault, auth):
    def health(policy):
        vault.sys.create_or_update_policy("reader", policy)
        checks = superuser.browser.get("/admin/").context["checks"]
        return next((each.state.name, each.detail) for each in checks if each.name == "Vault")

    token = vault.auth.token.create(policies=["reader"])["auth"]["client_token"]
    role_id, secret = approle(vault) if auth == "approle" else ("", token)
    main = Vault.objects.create(
        name="main",
        address=vault.url,
        role_id=role_id,
        sealed_secret=encrypt_secret(secret),
        ca_certificate=vault.authority.read_text(),
    )
    main.prefixes.create(brain=superuser.brain, prefix="teams/shop")
    assert health(READER)[0] == "GOOD"

    main.prefixes.update(keeps_accounts=True)

    assert health(READER) == (
        "BAD",
        "main: It cannot keep accounts. Add to its policy: "
        f"create, update on secret/data/{ACCOUNTS}/*; delete on secret/metadata/{ACCOUNTS}/*.",
    )
    assert health(POLICY)[0] == "GOOD"
    Vault.objects.update(role_id="", sealed_secret=encrypt_secret("root"))
    assert health(READER)[0] == "GOOD"


def test_vaults_form_fits_a_laptops_screen(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto("/admin/tools/vault/add/")
    table, buttons = (
        page.locator(each).bounding_box() for each in (".tabular table", ".submit-row")
    )

    assert table["width"] <= buttons["width"]


def test_vaults_troubles_are_named(vault):
    def read(login):
        return read_secret(login, "secret", "teams/shop/demo", "token")

    role_id, secret = approle(vault, "ci/roles")
    untrusting = VaultLogin(vault.url, secret, role_id)
    with pytest.raises(NotSent, match="CA certificate"):
        read(untrusting)
    trusting = replace(untrusting, ca_certificate=vault.authority.read_text())
    with pytest.raises(NotSent, match=r"at auth/approle\. Check its mount"):
        read(trusting)
    login = replace(trusting, approle_mount="ci/roles")
    assert read(login) == "KESTREL-first"

    runner = {
        "VAULT_ADDR": vault.url,
        "VAULT_CACERT": str(vault.authority),
        "VAULT_ROLE_ID": role_id,
        "VAULT_SECRET_ID": secret,
        "VAULT_APPROLE_MOUNT": "ci/roles",
        "HOME": str(vault.authority.parent),
    }
    script = (
        "from recollect_client._runner.allowed import _from_vault\n"
        "print(_from_vault('secret/teams/shop/demo#token'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=runner) == b"KESTREL-first\n"

    vault.write("sys/quotas/rate-limit/slow", rate=1, interval="1h")
    read(login)
    with pytest.raises(NotSent, match="HTTP 429"):
        read(login)


def test_a_proxy_that_cannot_reach_vault_is_named():
    class BadGateway(BaseHTTPRequestHandler):
        def do_POST(self):
            self.send_error(502)

    with HTTPServer(("127.0.0.1", 0), BadGateway) as proxy:
        threading.Thread(target=proxy.handle_request).start()
        login = VaultLogin(f"http://127.0.0.1:{proxy.server_port}", "a token")
        with pytest.raises(NotSent, match="HTTP 502"):
            read_secret(login, "secret", "teams/shop/demo", "token")
