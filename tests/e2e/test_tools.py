"""Governed tools with the real filesystem server, a paired runner, a real Vault and a real host."""

import shlex
import shutil
import sys
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from recollect_client._shared.upstream.model import NotSent
from recollect_client._shared.upstream.vault import VaultLogin, keep_signed_in, read_secret
from recollect_client.client import RecollectError
from tests.e2e.hosts import MODULES
from tests.e2e.vault import approle, confine, running_vault, store
from tests.plugin.browser import connect
from tests.support.server import PATIENCE_SECONDS
from tests.support.upstreams import RunnerProcess, call, open_up, text_of

FILESYSTEM = MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"


@pytest.fixture
def vault(tmp_path):
    with running_vault(tmp_path) as client:
        yield client


def test_the_filesystem_server_runs_on_the_callers_own_paired_device(
    server, machine, browser, team
):
    shop = machine.repository()
    command = [shutil.which("node"), str(FILESYSTEM), str(shop)]
    assert connect(machine, shop, browser, team.brain)[0] == 0
    arguments = ["runner", "--no-browser", "allow", "files", "--command", shlex.join(command)]
    with machine.running(*arguments, cwd=shop) as pairing:
        browser.decide(
            next(line.strip() for line in pairing.stdout if "://" in line), team.brain, "approve"
        )
        assert pairing.wait(PATIENCE_SECONDS) == 0
    write = {"path": str(shop / "a.txt"), "content": "Hello"}
    script = (
        "from recollect_client.client import Client\n"
        f"call = dict(connection='files', tool='write_file', arguments={write})\n"
        "print(Client.for_folder().call('mcp.call', **call)['state'])"
    )

    with closing(RunnerProcess(machine)) as runner:
        runner.start()
        assert "read_text_file" in open_up(team, "files", command=command)["tools"]
        written = machine.run(sys.executable, "-c", script, cwd=shop)

        with pytest.raises(RecollectError, match="device has no runner"):
            team.call("mcp.call", connection="files", tool="write_file", arguments=write)

    assert (written.stdout, (shop / "a.txt").read_text()) == ("succeeded\n", "Hello"), (
        written.stderr
    )


def test_an_agent_in_a_real_host_calls_a_tool_once_it_has_use(team, new_developer, upstream):
    alice = new_developer("alice")
    open_up(team, url=upstream.url)
    step = alice.host.call("mcp.call", connection="demo", tool="history")

    # `connect` leaves this tool behind the host's prompt, so the user allows it.
    command = [*alice.host.command("Look"), step.tool]

    # Until she has Use, the bridge does not list it.
    refused = alice.run(command, step)[-1]
    team.call("group.grant", group="demo", user="alice", right="use")
    answered = alice.run(command, step)[-1]

    assert "No such tool available" in refused
    assert "succeeded" in answered
    assert upstream.calls() == ["history"]


def test_an_open_page_follows_a_waiting_call_to_its_end(team, page, upstream):
    open_up(team, url=upstream.url)
    team.call("connection.approve", name="demo", approval="manager")
    cancelled, approved = (call(team, "slow", text, wait=0) for text in ("a", "b"))
    state = page.locator("h1 .badge")

    page.goto(cancelled["url"])
    expect(state).to_have_class("badge awaiting_approval")
    team.call("mcp.cancel", id=cancelled["id"])
    expect(state).to_have_text("cancelled")

    page.goto(approved["url"])
    page.get_by_role("button", name="Approve exactly this").click()
    expect(state).to_have_text("running")
    upstream.go()
    expect(state).to_have_text("succeeded")


@pytest.mark.parametrize("auth", ["token", "approle"])
def test_a_secret_comes_from_vault_for_each_call_and_only_from_the_brains_prefix(
    server, browser, team, vault, upstream, auth
):
    def add(path):
        return open_up(team, url=upstream.url, credential={"vault_path": path})

    with pytest.raises(RecollectError, match="no place in Vault"):
        add("teams/shop/demo")
    confine(server, browser, team, vault, *(approle(vault) if auth == "approle" else ("", "root")))
    for path, cause in (
        ("teams/shop2/demo", "only Vault paths under"),
        ("teams/shop/../hr", "pattern"),
        ("teams/shop/none", "no secret at"),
    ):
        with pytest.raises(RecollectError, match=cause):
            add(path)
    add("teams/shop/demo")
    store(vault, "KESTREL-second")
    if auth == "approle":
        vault.sys.revoke_prefix("auth/approle")

    answer = call(team, "whoami")

    assert upstream.seen()["authorization"] == "Bearer KESTREL-second"
    assert "KESTREL" not in text_of(answer) + server.output
    vault.sys.seal()
    sealed = call(team, "whoami")
    vault.process.kill()
    vault.process.wait()
    down = call(team, "whoami")
    assert (sealed["state"], down["state"], upstream.calls()) == ("failed", "failed", ["whoami"])
    assert "sealed" in sealed["message"]
    assert "cannot be reached" in down["message"]


def test_a_token_that_is_renewed_outlives_one_that_is_not(vault):
    kept, left = (
        VaultLogin(
            vault.url,
            vault.auth.token.create(policies=["reader"], ttl="4s")["auth"]["client_token"],
        )
        for _ in range(2)
    )

    for _ in range(25):
        keep_signed_in(kept)
        time.sleep(0.2)

    assert read_secret(kept, "secret", "teams/shop/demo", "token") == "KESTREL-first"
    with pytest.raises(NotSent, match="refuses"):
        read_secret(left, "secret", "teams/shop/demo", "token")


def test_a_runner_reads_its_secret_from_vault_itself(online, brain, gateway, vault, upstream):
    online.env |= {"VAULT_ADDR": vault.url, "VAULT_TOKEN": "root"}
    secret = "Authorization=vault:secret/teams/shop/demo#token"
    online.recollect("runner", "allow", "demo", "--url", upstream.url, "--secret", secret)

    with closing(RunnerProcess(online, "--name", "lab")) as runner:
        runner.start()
        open_up(brain, url=upstream.url, runs_on="lab")
        assert call(brain, "whoami")["state"] == "succeeded"

    assert upstream.seen()["authorization"] == "Bearer KESTREL-first"
    assert "KESTREL" not in str(gateway.requests)
