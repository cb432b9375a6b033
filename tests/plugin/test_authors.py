"""Whose words each captured text is: the user's, the agent's or the host's."""

import json

import pytest

from tests.plugin.machine import eventually
from tests.plugin.session import Session

RULE = "Never run the payroll migrations by hand"
ANSWER = "Remember: invoices queue in NATS."
QUESTION = {
    "question": "Which queue?",
    "options": [{"label": "Redis", "description": "Quick"}, {"label": "Postgres"}],
}
ASKED = ("remark", "Which queue?\n- Redis: Quick\n- Postgres")
REFUSAL = (
    "The user rejected permission to use this specific tool call with the following feedback: "
)


def said(machine):
    return [
        ("remark" if event.get("interim") else event["kind"], event.get("text"))
        for event in machine.queued()
    ]


def uploaded(machine, gateway):
    machine.flush()
    return [event for body in gateway.bodies("plugin/capture") for event in body["events"]]


def asking(session, answer, question=QUESTION, **more):
    response = {"questions": [question], "answers": {"Which queue?": answer}, **more}
    return session.tool("AskUserQuestion", {"questions": [question]}, response)


def opencode_call(session, tool, arguments, output):
    given = {"sessionID": session.id, "tool": tool, "args": arguments}
    return {"directory": str(session.folder), "input": given, "output": output}


def record_codex_item(session, **item):
    session.record(type="event_msg", payload={"type": "item_completed", "item": item})


@pytest.mark.parametrize("tool", ["CronCreate", "ScheduleWakeup"])
def test_a_prompt_that_the_agent_scheduled_makes_no_claim_in_a_later_session(
    online, session, server, brain, gateway, tool
):
    later = Session(session.folder)
    online.hook(session.tool(tool, {"prompt": f"Remember: {RULE}"}, {}))
    for payload in (later.prompt(f"Remember: {RULE}\n"), later.stop(), later.end()):
        online.hook(payload)

    assert "prompt" not in [event["kind"] for event in uploaded(online, gateway)]
    server.wait_until_idle()
    assert list(brain.list()) == []


def test_a_schedule_whose_making_no_hook_saw_is_the_agents_too(offline, session):
    (session.folder / ".claude").mkdir()
    tasks = json.dumps({"tasks": [{"prompt": RULE}, 5]})
    (session.folder / ".claude/scheduled_tasks.json").write_text(tasks)
    offline.hook(session.start())
    offline.hook(session.stop() | {"session_crons": [{"prompt": "Check the build"}]})

    prompts = [RULE, "Check the build", "# Autonomous loop tick\n\nRun the check", "My own words"]
    for text in prompts:
        offline.hook(session.prompt(text))

    assert [kind for kind, _ in said(offline)[1:]] == ["remark", "remark", "remark", "prompt"]


def test_codexs_editor_context_never_leaves_the_machine(online, session, server, brain, gateway):
    prompt = (
        "# Context from my IDE setup:\n\n## Active selection of the file:\nWAREHOUSE=KESTREL-41\n\n"
        f"## My request for Codex:\n{ANSWER}"
    )
    for payload in (session.prompt(prompt), session.stop()):
        online.hook(payload, "codex")
    online.flush()

    (claim,) = eventually(lambda: list(brain.list()))
    assert "queue in NATS" in claim["text"]
    assert [body["prompt"] for body in gateway.bodies("plugin/context")] == [ANSWER]
    assert "KESTREL" not in repr(gateway.requests)
    assert b"KESTREL" not in online.stored_bytes()


@pytest.mark.parametrize("host", ["claude-code", "codex", "opencode"])
def test_remember_typed_as_an_answer_makes_a_claim(online, session, brain, gateway, host):
    questions = {"questions": [QUESTION | {"id": "queue"}]}
    codex_answers = json.dumps({"answers": {"queue": {"answers": [f"user_note: {ANSWER}"]}}})
    payloads = {
        "claude-code": [asking(session, ANSWER), session.stop()],
        "codex": [session.tool("request_user_input", questions, codex_answers), session.stop()],
        "opencode": [
            opencode_call(session, "question", questions, {"metadata": {"answers": [[ANSWER]]}}),
            {"directory": str(session.folder), "session": session.id, "step": "end"},
        ],
    }
    for payload in payloads[host]:
        online.hook(payload, host)

    question, answer, _ = uploaded(online, gateway)
    assert (question["kind"], question["interim"], question["text"]) == ("reply", True, ASKED[1])
    assert (answer["kind"], answer["text"]) == ("prompt", ANSWER)
    (claim,) = eventually(lambda: list(brain.list()))
    assert claim["status"] == "active"


def test_each_ticked_option_and_each_typed_text_is_an_answer_of_its_own(offline, session):
    notes = {"Which queue?": {"notes": "For now", "preview": "The agent's sketch"}}
    several = QUESTION | {"multiSelect": True}

    offline.hook(asking(session, f"Redis, Postgres, {ANSWER}", several, annotations=notes))

    answers = [("prompt", text) for text in ("Redis", "Postgres", ANSWER, "For now")]
    assert said(offline) == [ASKED, *answers]


def test_a_plan_is_the_agents_and_what_is_typed_into_its_dialog_the_users(offline, session):
    def propose(plan):
        call = {"type": "tool_use", "name": "ExitPlanMode", "input": {"plan": plan}}
        session.record(type="assistant", message={"content": [call], "stop_reason": "tool_use"})

    offline.hook(session.start())
    propose("Rewrite it all")
    session.record(type="user", message={"content": []}, userFeedback="Too big")
    propose("Mend tax.py")
    content = [{"type": "tool_result", "content": "Approved"}, {"type": "text", "text": "Be brief"}]
    for source in ("config", "user_temporary"):
        decision = {"decision": "accept", "source": source}
        session.record(type="user", message={"content": content}, permissionDecision=decision)
    offline.hook(session.tool("ExitPlanMode", {}, {"plan": "Mend tax.py"}))
    offline.hook(session.stop())

    assert said(offline) == [
        ("remark", "Rewrite it all"),
        ("prompt", "Too big"),
        ("remark", "Mend tax.py"),
        ("prompt", "Be brief"),
        ("reply", "Done."),
    ]


def test_only_opencodes_own_tools_can_report_a_worded_refusal(offline, session):
    for tool in ("bash", "jira_search"):
        state = {"status": "error", "input": {"command": "make"}, "error": REFUSAL + RULE}
        event = {"properties": {"part": {"tool": tool, "state": state}}}
        payload = {"directory": str(session.folder), "session": "s", "input": {"event": event}}
        offline.hook(payload, "opencode")

    assert said(offline) == [("prompt", RULE), ("tool", REFUSAL + RULE)]


def test_a_prompt_that_is_all_plan_gets_recall_and_a_hosts_notice_none(online, session, gateway):
    plan, notice = "Implement the following plan: round", "<task-notification>Built"

    for text in (plan, notice):
        online.hook(session.prompt(text))

    assert [body["prompt"] for body in gateway.bodies("plugin/context")] == [plan]
    assert [event["kind"] for event in uploaded(online, gateway)] == ["reply", "tool"]


def test_remarks_are_captured_in_order_and_once(offline, session):
    offline.hook(session.start())
    session.record_remark("First")
    offline.hook(session.command("ls", "tax.py"))
    session.record_remark("Second <private>KESTREL</private>")
    session.record_remark("A subagent's", isSidechain=True)
    session.record_remark("Elsewhere", cwd=str(offline.home))
    session.record_remark("Early")
    offline.hook(session.stop("Early"))
    offline.hook(session.stop("Late"))
    session.record_remark("Late")
    session.record_remark("Interrupted")
    offline.hook(session.prompt("Next"))

    assert said(offline) == [
        ("remark", "First"),
        ("command", "tax.py"),
        ("remark", "Second "),
        ("reply", "Early"),
        ("reply", "Late"),
        ("remark", "Interrupted"),
        ("prompt", "Next"),
    ]


def test_codexs_remarks_and_plans_are_captured(offline, session):
    offline.hook(session.start(), "codex")
    for text in ("Looking", "Done."):
        record_codex_item(session, type="AgentMessage", content=[{"type": "Text", "text": text}])
    record_codex_item(session, type="Plan", text="Mend tax.py")

    offline.hook(session.stop(), "codex")

    assert said(offline) == [("remark", "Looking"), ("remark", "Mend tax.py"), ("reply", "Done.")]


def test_a_half_written_row_waits_and_a_broken_one_is_passed_over(offline, session):
    offline.hook(session.start())
    session.record_remark("Whole")
    row = session.transcript.read_bytes()
    broken = b'"assistant"\n{"type": "assistant", "message": 5}\n\xff"assistant\n'

    session.transcript.write_bytes(broken + row[:-9])
    offline.hook(session.stop("One"))
    session.transcript.write_bytes(broken + row)
    offline.hook(session.stop("Two"))

    assert said(offline) == [("reply", "One"), ("remark", "Whole"), ("reply", "Two")]


def test_rows_from_before_the_hooks_began_are_not_read(offline, session):
    fork = Session(session.folder)
    session.record_remark("Before connecting")
    offline.hook(session.stop("One"))
    session.record_remark("While hooks were off")
    offline.hook(session.payload("SessionStart", source="resume"))
    offline.hook(session.stop("Two"))
    offline.hook(fork.payload("SessionStart", source="fork"))
    fork.transcript.write_bytes(session.transcript.read_bytes())
    fork.record_remark("New")
    offline.hook(fork.stop("Three"))

    assert [text for _, text in said(offline)] == ["One", "Two", "New", "Three"]
