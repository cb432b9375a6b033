"""What reaches the model at each moment of a session, and the line that the user sees."""

import json

import pytest

from tests.plugin.session import context_of

RULE = "Always write commit subjects in the imperative."
TRAP = "The tax table is cached for an hour, so restart the worker after changing a rate."
SAVED = {"status": "held", "url": "https://brain.example/c/1a2b3c4d"}


@pytest.fixture
def attended(online):
    online.env["CLAUDE_CODE_ENTRYPOINT"] = "cli"
    return online


def save(session, verb="contribute", result=SAVED, **arguments):
    tool = f"mcp__plugin_recollect_brain__memory_{verb}"
    return session.tool(tool, arguments, json.dumps(result))


def test_each_subagent_gets_the_briefing_without_the_reminder(server, online, brain, session):
    brain.remember(RULE, kind="constraint", standing=True)
    server.wait_until_idle()
    online.hook(session.start())

    for agent_id in ("first", "second"):
        answer = online.hook(session.subagent_start(agent_id))

        assert answer["hookSpecificOutput"]["hookEventName"] == "SubagentStart"
        assert RULE in context_of(answer)
        assert "save it unasked" not in context_of(answer)


def test_what_a_subagent_was_told_its_session_still_gets(server, online, brain, session):
    brain.remember(TRAP, files=["tax.py"], applies_when="Changing a rate")
    server.wait_until_idle()
    online.hook(session.start())

    agents = [{"agent_id": "scout"}, {"agent_id": "scout"}, {"agent_id": "another"}, {}]
    contexts = [context_of(online.hook(session.read("tax.py") | agent)) for agent in agents]

    assert [TRAP in context for context in contexts] == [True, False, True, True]


@pytest.mark.parametrize("tied_to", ["billing/tax.py", "billing"])
def test_a_file_that_is_created_unread_brings_its_claims(server, online, brain, session, tied_to):
    brain.remember(TRAP, files=[tied_to], applies_when="Changing a rate")
    server.wait_until_idle()
    online.hook(session.start())

    assert TRAP in context_of(online.hook(session.write("billing/tax.py", "RATE = 19")))


def test_a_command_that_passed_brings_the_trap_about_it(server, online, brain, session):
    trap = "`make deploy` skips the migrations, so run them by hand afterwards."
    brain.remember(trap, kind="note", applies_when="Shipping")
    server.wait_until_idle()
    online.hook(session.start())

    assert online.hook(session.command("ls")) == {}
    assert "skips the migrations" in context_of(online.hook(session.command("make deploy")))


def test_the_start_of_a_full_brain_stays_within_its_budget(server, online, brain, session):
    for number in range(60):
        text = f"Warehouse W{number} ships from dock D{number}, and its parcels are weighed twice."
        brain.remember(text, standing=number % 3 == 0, applies_when=f"Shipping from W{number} " * 4)
    server.wait_until_idle()

    context = context_of(online.hook(session.start()))

    assert "save it unasked" in context
    assert 4000 < len(context.encode()) <= 5000


def test_the_user_sees_what_was_recalled_and_otherwise_nothing(server, attended, brain, session):
    assert "systemMessage" not in attended.hook(session.start())
    brain.remember(TRAP, files=["tax.py"])
    server.wait_until_idle()

    assert attended.hook(session.read("other.py")) == {}
    assert attended.hook(session.read("tax.py"))["systemMessage"].startswith(
        "Recollect recalled 1 "
    )


def test_the_user_sees_what_was_saved(attended, session):
    payloads = [
        save(session, kind="decision"),
        save(session, "handover"),
        save(session, result=SAVED | {"new": False}),
        save(session, result=SAVED | {"status": "held\n\x1b[2J"}),
    ]

    assert [attended.hook(payload) for payload in payloads] == [
        {"systemMessage": f"Recollect {line}: {SAVED['url']}"}
        for line in (
            "saved this decision (held)",
            "saved this handover (held)",
            "already had this claim (held)",
            "saved this claim (held  [2J)",
        )
    ]
    assert attended.hook(save(session, result="Not JSON")) == {}


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_headless_run_shows_no_line(server, online, brain, session, host):
    brain.remember(RULE, kind="constraint", standing=True)
    server.wait_until_idle()
    saving = session.tool("mcp__recollect__memory_contribute", {}, json.dumps(SAVED))

    assert list(online.hook(session.start(), host)) == ["hookSpecificOutput"]
    assert online.hook(saving, host) == {}
