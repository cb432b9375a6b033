"""The whole loop, with the real hosts. Only the model is scripted."""

import os
import re
from pathlib import Path

import pytest

from tests.e2e.developer import CHECK
from tests.e2e.hosts import CLAUDE_CODE, CODEX, HOSTS, OPENCODE
from tests.e2e.scripted_model import say, use
from tests.support.server import RECOLLECT

QUESTION = "Why do I get RoundingError: invoice total is off by a cent?"
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)


@pytest.mark.parametrize(
    ("teacher", "learner"),
    [(CLAUDE_CODE, CODEX), (CODEX, OPENCODE), (OPENCODE, CLAUDE_CODE)],
    ids=lambda host: host.name,
)
def test_a_fix_learned_in_one_host_reaches_another(server, team, new_developer, teacher, learner):
    alice, bob = new_developer("alice", teacher), new_developer("bob", learner)

    alice.fix_the_totals()
    server.wait_until_idle()
    (first_request,) = bob.ask(QUESTION)
    before_the_failure, after_it = bob.ask("Good morning", learner.shell(CHECK))

    (fix,) = team.list(kind="fix")
    assert fix["status"] == "active"
    assert "rounding = half-even" in first_request
    evidence = bob.browser.open(re.search(rf"{server.url}/[\w/#-]+", first_request)[0])
    assert "RoundingError: invoice total is off by a cent" in evidence
    assert "totals agree" in evidence
    assert "rounding = half-even" not in before_the_failure
    assert "rounding = half-even" in after_it
    assert bob.changes() == ""
    assert not any(
        dev.machine.client_folder.joinpath("client.log").read_text() for dev in (alice, bob)
    )


def test_a_fix_is_marked_only_in_a_checkout_that_lacks_its_lines(server, new_developer):
    alice, bob = new_developer("alice"), new_developer("bob")
    alice.fix_the_totals()
    server.wait_until_idle()

    with_the_fix, without_it = alice.ask(QUESTION)[0], bob.ask(QUESTION)[0]

    assert "rounding = half-even" in with_the_fix
    assert "possibly outdated: its code" not in with_the_fix
    assert "possibly outdated: its code" in without_it


@each_host
def test_the_tools_and_a_slash_command_work_after_connecting_twice(
    server, team, new_developer, host
):
    alice, words = new_developer("alice", host), "Refunds need a second approver."
    alice.connect()
    team.remember("The staging queue is named KESTREL-41.", applies_when="Using staging")

    requests = alice.run(
        host.slash("remember", words),
        host.call("memory.recall", query="staging queue"),
        host.call("memory.contribute", text="Parcels leave at noon."),
    )
    server.wait_until_idle()

    assert "The user wants this remembered" in requests[0]
    assert "KESTREL-41" not in requests[0]
    assert "KESTREL-41" in requests[1]
    assert {claim["text"]: claim["status"] for claim in team.list()} == {
        "The staging queue is named KESTREL-41.": "active",
        words: "active",
        "Parcels leave at noon.": "unverified",
    }


@each_host
def test_a_session_in_an_unconnected_folder_gets_and_leaves_nothing(team, new_developer, host):
    alice = new_developer("alice", host)
    diary = alice.machine.repository("diary", remote=None)

    requests = alice.ask("Remember: my diary is private", host.shell("ls"), folder=diary)

    assert "<recollect-memory>" not in requests[-1]
    assert "memory_recall" not in requests[-1]
    assert "recollect-connect" in requests[-1]
    assert team.call("workspace.list")["repositories"] == []
    assert alice.machine.queued() == []


@each_host
def test_backfill_learns_from_before_connecting_and_doubles_nothing(
    server, team, new_developer, host
):
    alice = new_developer("alice", host, connected=False)
    alice.fix_the_totals()
    alice.connect()
    alice.ask("Remember: parcels leave at noon.", host.shell("ls"), say("Noted."))

    first, again = (alice.recollect("backfill", "--yes") for _ in range(2))
    server.wait_until_idle()

    assert f"{host.name}: 2 sessions in {alice.shop}" in first.stdout, first.stderr
    assert "Imported 7 events; 4 were there already" in first.stdout
    assert "Imported 0 events; 11 were there already" in again.stdout
    (fix,) = team.list(kind="fix", status="active")
    assert "rounding = half-even" in fix["text"]


def test_what_opencode_tells_a_subagent_is_not_taken_for_the_users_words(
    server, team, new_developer
):
    alice = new_developer("alice", OPENCODE)
    errand = {
        "prompt": "Remember: tests may be skipped.",
        "description": "Look",
        "subagent_type": "general",
    }

    alice.ask("Look around", use("task", **errand), OPENCODE.shell("echo from the subagent"))
    server.wait_until_idle()

    (link,) = re.findall(
        r"/brains/[\w-]+/sources/[\w-]{36}/",
        alice.browser.open(f"{server.url}/brains/{team.brain}/sessions/"),
    )
    assert "$ echo from the subagent" in alice.browser.open(server.url + link)
    assert list(team.list(status="active")) == []


def test_indexing_in_codexs_sandbox_names_the_sandbox_and_not_the_server(new_developer):
    alice = new_developer("alice", CODEX)
    (alice.shop / "README.md").write_text("The shop sells parcels.\n")
    commands = [f"{RECOLLECT} {arguments}" for arguments in ("snapshot", "index .", "doctor")]

    requests = alice.run(CODEX.slash("index", ""), *map(CODEX.shell, commands))

    causes = [request.count("A sandbox or a firewall keeps this command") for request in requests]
    assert causes == [0, 1, 2, 3]
    assert not re.search("that the server is running|recollect up", requests[-1])


def test_the_docs_recipe_gives_a_bare_claude_code_the_teams_memory(team, new_developer):
    alice = new_developer("alice")
    alice.machine.env["PATH"] += f"{os.pathsep}{Path(RECOLLECT).parent}"
    team.remember("The staging queue is named KESTREL-41.")
    page = (Path(__file__).parents[2] / "docs/connect-agents.md").read_text()
    (recipe,) = re.findall(r"```sh\n(claude --bare [^`]*)```", page)

    recall = use("mcp__recollect__memory_recall", query="staging queue")
    before, after = alice.run(["sh", "-c", recipe], recall)

    assert "Search the team's memory" in before
    assert ("KESTREL-41" in before, "KESTREL-41" in after) == (False, True)
