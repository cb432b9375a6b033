"""Gemini CLI, GitHub Copilot CLI and Qwen Code, from connecting to disconnecting.

They are slow to start, so each test is a whole story. Only the model is scripted.
"""

import pytest

from tests.e2e.developer import CHECK
from tests.e2e.hosts import CLAUDE_CODE, COPILOT, DROP_IN_HOSTS, GEMINI, QWEN
from tests.e2e.scripted_model import say
from tests.plugin.machine import snapshot
from tests.support.sessions import SHOP

each_host = pytest.mark.parametrize("host", DROP_IN_HOSTS, ids=lambda host: host.name)

RULE = "Always write commit subjects in the imperative"
TRAP = "The ledger caches invoice.conf for an hour, so restart it afterwards."
QUESTION = "Why do I get RoundingError: invoice total is off by a cent?"
CLAIM = "Parcels leave the warehouse at noon."
CHECKPOINT = "Recollect checkpoint, not from the user"


def words_of(developer, author):
    return [text for origin, text in developer.captured() if origin == author]


@pytest.mark.parametrize(
    ("teacher", "learner"),
    [(GEMINI, COPILOT), (COPILOT, QWEN), (QWEN, GEMINI)],
    ids=lambda host: host.name,
)
def test_what_one_host_learns_and_saves_reaches_another_with_the_teams_skill(
    server, team, new_developer, teacher, learner
):
    team.remember(RULE, kind="constraint", standing=True)
    team.remember(TRAP, applies_when="Changing how invoices round", files=["invoice.conf"])
    skill = "---\ndescription: Steps of a release\n---\nTag it first."
    team.call("skills.publish", files={"release/SKILL.md": skill})
    team.call("skills.publish", files={"AGENTS.md": "Keep the changelog."})
    alice, bob = new_developer("alice", teacher), new_developer("bob", learner)
    (alice.shop / "notes.txt").write_text("Remember: KESTREL-41 is attached.\n")
    server.wait_until_idle()

    taught = alice.ask(
        f"{CLAIM} Fix the totals, and see @notes.txt",
        teacher.shell(CHECK)._replace(remark="One moment."),
        teacher.read(alice.invoice),
        teacher.edit(alice.invoice, "rounding = half-up", "rounding = half-even"),
        teacher.shell(CHECK),
        teacher.call("memory.contribute", text=CLAIM, evidence=[{"quote": CLAIM}]),
        say("The check passes now."),
    )
    server.wait_until_idle()
    peer = {"host": "codex", "id": "another", "repository": SHOP}
    team.call("plugin.context", session=peer, event="file_edit", paths=["invoice.conf"])
    first, opened, recalled, warned = bob.ask(
        QUESTION,
        learner.open_skill(bob.shop / ".agents/skills/release/SKILL.md"),
        learner.call("memory.recall", query="When do parcels leave?"),
        learner.read(bob.invoice),
    )

    briefing = (RULE, "Keep the changelog.", "save it unasked")
    assert [taught[0].count(text) for text in briefing] == [1, 1, 1]
    assert [taught[-1].count(text) for text in briefing] == [1, 1, 1]
    assert [TRAP in request for request in taught[:3]] == [False, False, True]
    assert len(taught) == 6
    assert words_of(alice, "user") == [f"{CLAIM} Fix the totals, and see @notes.txt"]
    assert words_of(alice, "agent") == ["One moment.", "The check passes now."]
    assert not any(RULE in text or TRAP in text for _, text in alice.captured())
    assert {claim["text"]: claim["status"] for claim in team.list()}[CLAIM] == "active"
    assert "rounding = half-even" in first
    assert "Steps of a release" in first
    assert ("Tag it first." in first, "Tag it first." in opened) == (False, True)
    assert recalled.count(CLAIM) > opened.count(CLAIM)
    assert ("has edited" in recalled, "has edited invoice.conf" in warned) == (False, True)
    assert [each["host"] for each in team.call("coordination.board")["items"]] == ["codex"]
    assert not (bob.shop / ".agents").exists()
    for developer in (alice, bob):
        assert developer.machine.client_folder.joinpath("client.log").read_text() == ""


@each_host
def test_in_the_terminal_a_command_and_a_checkpoint_save_claims_for_a_teammate(
    server, team, new_developer, host
):
    team.remember(RULE, kind="constraint", standing=True)
    alice, bob = new_developer("alice", host), new_developer("bob", CLAUDE_CODE)
    words, choice = "Refunds need a second approver.", "No, invoices queue in Postgres instead."
    decision = {"text": "Invoices queue in Postgres.", "evidence": [{"quote": choice}]}

    # Nobody answers a permission prompt here, so one would keep its turn from ending.
    with alice.at_the_terminal() as terminal:
        opening = alice.type("Where should invoices wait?", say("In Redis."))
        terminal.wait_for("Recollect recalled")
        saving = host.call("memory.contribute", kind="decision", **decision)
        settling = alice.type(choice, say("Agreed."), saving, say("Saved."))
        terminal.wait_for("saved this decision (active)")
        afterwards = alice.type(f"{host.remember} {words}", say("Noted."))
    alice.machine.settle()
    server.wait_until_idle()
    (teammates,) = bob.ask("Do invoices queue in Postgres?")

    requests = [*opening, *settling, *afterwards]
    assert [request.count(CHECKPOINT) for request in requests] == [0, 0, 1, 1, 1]
    assert [request.count(RULE) for request in requests] == [1] * 5
    assert "The user wants this remembered" in afterwards[0]
    assert words_of(alice, "user") == ["Where should invoices wait?", choice, f"Remember: {words}"]
    assert words_of(alice, "agent") == ["In Redis.", "Agreed.", "Saved.", "Noted."]
    claims = {claim["text"] for claim in team.list(status="active")}
    assert claims == {RULE, words, decision["text"]}
    assert decision["text"] in teammates


@each_host
def test_a_run_in_ci_is_backfilled_once_and_disconnect_leaves_no_trace(
    server, team, new_developer, host
):
    alice = new_developer("alice", host, connected=False)
    team.remember("The staging queue is named KESTREL-41.", applies_when="Using staging")
    commit = "git -c user.name=Dev -c user.email=dev@example.com commit --allow-empty -m Round"
    alice.fix_the_totals()
    settings = alice.machine.home / host.settings
    before = snapshot(settings.parent)
    alice.machine.configure(server.url, team.brain, server.issue_token("alice", team.brain))
    assert f"Installed the {host.title} plugin" in alice.recollect("connect").stdout

    recall = host.call("memory.recall", query="staging queue")
    alice.model.play([host.shell(commit), recall, say("Committed.")])
    run = alice.machine.run(*host.command("Remember: parcels leave at noon."), cwd=alice.shop)
    alice.machine.settle()
    doctor = alice.recollect("doctor")
    first, again = (alice.recollect("backfill", "--yes") for _ in range(2))
    server.wait_until_idle()
    leaving = alice.recollect("disconnect")

    assert (run.returncode, run.stdout.strip(), len(alice.model.requests)) == (0, "Committed.", 3)
    assert "KESTREL-41" in alice.model.requests[-1]
    assert doctor.returncode == 0, doctor.stdout
    assert f"{host.name}: 2 sessions in {alice.shop}" in first.stdout, first.stderr
    assert "Imported 7 events; 4 were there already" in first.stdout
    assert "Imported 0 events; 11 were there already" in again.stdout
    (fix,) = team.list(kind="fix", status="active")
    assert "rounding = half-even" in fix["text"]
    assert f"Removed the {host.title} plugin" in leaving.stdout, leaving.stderr
    assert settings.read_bytes() == before[settings]
    left = [path.relative_to(settings.parent) for path in snapshot(settings.parent).keys() - before]
    assert [path for path in left if "recollect" in str(path)] == []
