"""An agent saves what lasts, in the real hosts' terminal interfaces. Only the model is scripted."""

import json

import pytest

from tests.e2e.hosts import CLAUDE_CODE, CODEX, HOSTS, OPENCODE
from tests.e2e.scripted_model import say, use

each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)

CHECKPOINT = "Recollect checkpoint, not from the user"
REASON = "Postgres hält Auftrag und Rechnung in einer Transaktion."
CHOICE = "Dann nehmen wir Postgres als Warteschlange für Rechnungen."
REMARK = "Redis ist damit verworfen."
DECISION = (
    "Die Warteschlange für Rechnungen liegt in Postgres statt in Redis, weil Auftrag und Rechnung "
    "so in einer Transaktion bleiben."
)
QUESTION = {
    "question": "Which queue?",
    "header": "Queue",
    "options": [
        {"label": "Redis", "description": "Quick"},
        {"label": "Postgres", "description": "Simple"},
    ],
}
ASKED = "Which queue?\n- Redis: Quick\n- Postgres: Simple"
UP = "\x1b[A"
ANSWER = "Remember: invoices queue in NATS."


def save_the_decision(host):
    def step(request):
        return host.call(
            "memory.contribute",
            text=DECISION,
            kind="decision",
            evidence=[{"quote": quote} for quote in (CHOICE, REASON, REMARK)],
        )._replace(remark=REMARK)

    return step


@pytest.mark.parametrize(
    ("host", "teammates_host"),
    [(CLAUDE_CODE, CODEX), (CODEX, CLAUDE_CODE), (OPENCODE, CLAUDE_CODE)],
    ids=lambda host: host.name,
)
def test_a_decision_is_saved_at_one_checkpoint_and_reaches_a_teammate(
    server, team, new_developer, host, teammates_host
):
    alice, bob = new_developer("alice", host), new_developer("bob", teammates_host)
    host.ask_before_tools(alice.machine)

    # Nobody answers a permission prompt here, so one would keep its turn from ending.
    with alice.at_the_terminal():
        opening = alice.type("Wo sollen Rechnungen warten?", say("In Redis oder in Postgres."))
        weighing = alice.type("Was spricht für Postgres?", say(REASON))
        settling = alice.type(
            CHOICE, say("Einverstanden."), save_the_decision(host), say("Gespeichert.")
        )
        afterwards = alice.type("Danke dir.", say("Gern geschehen."))
    alice.machine.settle()
    server.wait_until_idle()
    (teammates,) = bob.ask("Wo liegt die Warteschlange für Rechnungen, Postgres oder Redis?")

    requests = [*opening, *weighing, *settling, *afterwards]
    assert [request.count(CHECKPOINT) for request in requests] == [0, 0, 0, 1, 1, 1]
    said = [text for origin, text in alice.captured() if origin == "user"]
    assert said == [
        "Wo sollen Rechnungen warten?",
        "Was spricht für Postgres?",
        CHOICE,
        "Danke dir.",
    ]
    assert not any(CHECKPOINT in text for _, text in alice.captured())
    assert alice.machine.client_folder.joinpath("client.log").read_text() == ""
    (claim,) = team.list()
    citations = team.show(claim["id"])["citations"]
    origins = {citation["quote"]: citation["origin"] for citation in citations}
    assert origins == {CHOICE: "user", REASON: "agent", REMARK: "agent"}
    assert (claim["text"], claim["status"]) == (DECISION, "active")
    assert "liegt in Postgres statt in Redis" in teammates


@each_host
def test_a_headless_run_that_commits_ends_as_it_does_without_recollect(new_developer, host):
    alice = new_developer("alice", host, connected=False)
    commit = "git -c user.name=Dev -c user.email=dev@example.com commit --allow-empty -m Round"

    def run():
        alice.model.play([host.shell(commit)._replace(remark="One moment."), say("Committed.")])
        result = alice.machine.run(*host.command("Commit it"), cwd=alice.shop)
        return result.returncode, result.stdout, len(alice.model.requests)

    without = run()
    alice.connect()
    with_recollect = run()
    alice.machine.settle()

    assert with_recollect == without
    assert (without[0], without[1].split()[-1], without[2]) == (0, "Committed.", 2)
    assert alice.machine.git(alice.shop, "log", "-2", "--format=%s").split() == ["Round", "Round"]
    assert "save it unasked" in alice.model.requests[0]
    replies = [text for origin, text in alice.captured() if origin == "agent"]
    assert replies == ["One moment.", "Committed."]


@each_host
def test_memory_tools_need_no_permission_but_mcp_call_does_and_a_users_rule_wins(
    team, new_developer, host
):
    alice = new_developer("alice", host)
    host.ask_before_tools(alice.machine)
    # Without Use, the bridge would not list `mcp.call`.
    team.call("connection.create", name="tracker", command="tracker")
    team.call("group.grant", group="tracker", user="alice", right="use")

    def contribute(text):
        return host.call("memory.contribute", text=text)

    alice.ask("Note it", contribute("Parcels leave at noon."))
    alice.model.play([host.call("mcp.call", connection="tracker", tool="close", arguments={})])
    calling = alice.machine.run(*host.command("Close the ticket"), cwd=alice.shop)
    outcome = alice.model.requests[-1] + calling.stdout + calling.stderr
    host.forbid(alice.machine, "memory.contribute")
    alice.ask("Note it", contribute("Refunds need a second approver."))

    assert host.refusal in outcome
    assert [claim["text"] for claim in team.list()] == ["Parcels leave at noon."]


def test_disconnect_takes_only_its_own_rules_from_settings_that_changed(new_developer):
    alice = new_developer("alice", CLAUDE_CODE, connected=False)
    path, own = alice.machine.home / CLAUDE_CODE.settings, CLAUDE_CODE.call("memory.recall").tool
    path.write_text(json.dumps({"permissions": {"allow": ["Bash(ls)", own]}}))

    told = alice.connect()
    allowed = json.loads(path.read_text())["permissions"]["allow"]
    CLAUDE_CODE.forbid(alice.machine, "memory.forget")
    alice.recollect("connect")
    alice.recollect("disconnect")

    assert "without a permission prompt" in told
    assert CLAUDE_CODE.call("memory.handover").tool in allowed
    assert not any("*" in rule or "__mcp_" in rule for rule in allowed)
    assert json.loads(path.read_text())["permissions"] == {
        "allow": ["Bash(ls)", own],
        "deny": [CLAUDE_CODE.call("memory.forget").tool],
    }


def test_what_is_typed_into_claude_codes_dialogs_is_the_users(new_developer):
    alice = new_developer("alice", CLAUDE_CODE)
    asking = use("AskUserQuestion", questions=[QUESTION | {"multiSelect": False}])

    with alice.at_the_terminal() as terminal:
        alice.model.play([asking, CLAUDE_CODE.shell("touch queue.conf"), say("Left alone.")])
        alice.enter("Pick a queue")
        terminal.read_dialog("Type something")
        terminal.choose("3", "ctrl+g")
        alice.enter(ANSWER)
        terminal.read_dialog("Do you want to proceed")
        terminal.choose(f"{UP}\t", "what to do differently")
        alice.enter("Leave that file alone.")
        alice.wait_for_reply("Left alone.")
    alice.machine.settle()

    assert alice.captured() == [
        ("user", "Pick a queue"),
        ("agent", ASKED),
        ("user", ANSWER),
        ("user", "Leave that file alone."),
        ("agent", "Left alone."),
    ]


def test_codexs_plan_is_the_agents_and_the_answers_to_its_question_the_users(new_developer):
    alice = new_developer("alice", CODEX)
    asking = use("request_user_input", questions=[QUESTION | {"id": "queue"}])
    proposing = say("<proposed_plan>\nMove the queue.\n</proposed_plan>\nShall I begin?")

    with alice.at_the_terminal() as terminal:
        alice.model.play([asking, proposing])
        alice.enter("/plan Pick a queue")
        terminal.wait_for("tab to add notes")
        terminal.choose("\t", "esc to clear notes")
        alice.enter(ANSWER)
        alice.wait_for_reply("Shall I begin?")
    alice.machine.settle()

    assert [(origin, text.strip()) for origin, text in alice.captured()] == [
        ("user", "Pick a queue"),
        ("agent", ASKED),
        ("user", "Redis"),
        ("user", ANSWER),
        ("agent", "Move the queue."),
        ("agent", "Shall I begin?"),
    ]


def test_the_answer_to_opencodes_question_is_the_users(new_developer):
    alice = new_developer("alice", OPENCODE)

    with alice.at_the_terminal() as terminal:
        alice.model.play([use("question", questions=[QUESTION]), say("So be it.")])
        alice.enter("Pick a queue")
        terminal.wait_for("Type your own answer")
        terminal.press_until("2", lambda: len(alice.model.requests) > 1)
        alice.wait_for_reply("So be it.")

    assert alice.captured() == [
        ("user", "Pick a queue"),
        ("agent", ASKED),
        ("user", "Postgres"),
        ("agent", "So be it."),
    ]
