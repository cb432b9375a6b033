"""When a hook continues a turn to have the agent save what lasts, and when it only reminds."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from recollect_client._hosts.package import UNPROMPTED_TOOLS
from recollect_client._shared.checkpoints import CHECKPOINT, REMINDER
from tests.plugin.gateway import refuse
from tests.plugin.session import Session, context_of

COMMIT = "git commit -m 'Round half-even'"
CONTRIBUTE = "mcp__plugin_recollect_brain__memory_contribute"
TASK = "6f1c0b52-0d0e-4d8f-9a55-0c6a3f0c1d11"


@pytest.fixture
def attended(online):
    online.env["CLAUDE_CODE_ENTRYPOINT"] = "cli"
    return online


def turn(machine, session, *payloads, prompt="Go on", **stop):
    """Play a turn of Claude Code's, and return whether a checkpoint continues it."""
    for payload in (session.prompt(prompt), *payloads):
        machine.hook(payload)
    return is_checkpoint(machine.hook(session.stop() | stop))


def is_checkpoint(answer):
    return "<recollect-checkpoint>" in json.dumps(answer)


def save(session, tool=CONTRIBUTE):
    return session.tool(tool, {"text": "Invoices round half-even."}, "{}")


def answer_context(**fields):
    body = json.dumps({"task": TASK, "context": "", "checkpoints": True, **fields}).encode()
    return lambda handler, request: request.path.endswith("/context") and handler.answer(200, body)


def test_a_commit_brings_one_checkpoint_for_the_sessions_task(attended, session, gateway):
    gateway.fault = answer_context()
    attended.hook(session.prompt("Commit it"))
    attended.hook(session.command(COMMIT))

    first = attended.hook(session.stop())
    after_it = attended.hook(session.stop("Nothing to save.") | {"stop_hook_active": True})

    specific = {"hookEventName": "Stop", "additionalContext": CHECKPOINT}
    assert (first, after_it) == ({"hookSpecificOutput": specific}, {})


def test_only_a_prompt_of_the_users_makes_a_turn(attended, session):
    assert turn(attended, session, session.command(COMMIT))
    attended.hook(session.tool("CronCreate", {"prompt": "Check the build"}, {}))

    for prompt in ("Check the build", "<task-notification>Built</task-notification>") * 2:
        assert not turn(attended, session, session.command(COMMIT), prompt=prompt)
    assert not any(is_checkpoint(attended.hook(session.stop())) for _ in range(3))


def test_what_a_checkpoint_saves_does_not_put_off_the_next(attended, session):
    assert turn(attended, session, session.command(COMMIT))
    attended.hook(save(session))
    attended.hook(session.stop("Saved.") | {"stop_hook_active": True})

    assert [turn(attended, session, session.command(COMMIT)) for _ in range(2)] == [False, True]


@pytest.mark.parametrize("tool", [CONTRIBUTE, "mcp__recollect__memory_handover"])
def test_a_turn_in_which_the_agent_saved_needs_no_checkpoint(attended, session, tool):
    assert not turn(attended, session, session.command(COMMIT), save(session, tool))


def test_a_save_that_failed_or_another_servers_is_no_save(attended, session):
    failed = session.failed_tool(CONTRIBUTE, {}, "Cannot reach it")
    foreign = save(session, "mcp__other__memory_contribute")

    assert turn(attended, session, session.command(COMMIT), failed, foreign)


@pytest.mark.parametrize(
    "variables",
    [
        {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"},
        {"CLAUDE_CODE_ENTRYPOINT": "sdk-py"},
        {"CLAUDE_CODE_ENTRYPOINT": "claude-vscode", "CLAUDE_CODE_SESSION_ATTENDED": "1"},
        {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "0"},
        {},
    ],
    ids=str,
)
def test_a_run_that_may_be_headless_gets_only_the_reminder(online, session, variables):
    online.env |= variables

    assert "save it unasked" in context_of(online.hook(session.start()))
    assert not turn(online, session, session.command(COMMIT))


@pytest.mark.parametrize("stop", [{"permission_mode": "plan"}, {"stop_hook_active": True}], ids=str)
def test_a_checkpoint_that_cannot_run_waits_for_the_next_turn(attended, session, stop):
    assert not turn(attended, session, session.command(COMMIT), **stop)
    assert turn(attended, session)
    assert not turn(attended, session, session.command(COMMIT))


def test_a_subagent_gets_no_checkpoint(attended, session):
    assert not turn(attended, session, session.command(COMMIT), agent_id="helper")


def test_no_checkpoint_comes_while_the_server_is_down(attended, session, gateway):
    attended.hook(session.start())
    gateway.fault = refuse(503)
    assert not turn(attended, session, session.command(COMMIT))

    gateway.fault = None
    assert turn(attended, session)


def test_the_server_can_turn_reminders_and_checkpoints_off(attended, session, gateway):
    gateway.fault = answer_context(checkpoints=False)

    assert attended.hook(session.start()) == {}
    assert not turn(attended, session, session.command(COMMIT))


@pytest.mark.parametrize(
    ("option", "variable", "shown"),
    [
        ("--no-checkpoints", "", "off"),
        ("--checkpoints", "0", "off, by RECOLLECT_CHECKPOINTS"),
        ("--no-checkpoints", "1", "on, by RECOLLECT_CHECKPOINTS"),
        ("--checkpoints", "", "on"),
    ],
)
def test_a_user_turns_them_off_and_on(attended, session, option, variable, shown):
    attended.env["RECOLLECT_CHECKPOINTS"] = variable
    is_on = shown.startswith("on")

    attended.recollect("connect", option, cwd=session.folder)
    told = attended.recollect("connect", cwd=session.folder).stdout

    assert f"Checkpoints are {shown}." in told
    assert ("1.5 extra short turns" in told) == ("--no-checkpoints" in told) == is_on
    assert f"Checkpoints  {shown}\n" in attended.recollect("status", cwd=session.folder).stdout
    assert ("save it unasked" in context_of(attended.hook(session.start()))) == is_on
    assert turn(attended, session, session.command(COMMIT)) == is_on


def test_the_reminder_rides_only_on_the_briefing(online, session, gateway):
    def contexts(given):
        gateway.fault = answer_context(context=given)
        starts = (session.start(), session.start("compact"), session.subagent_start("scout"))
        payloads = (*starts, session.prompt("Hello"), session.read("tax.py"))
        return [context_of(online.hook(payload)) for payload in payloads]

    both, full = f"{REMINDER}\nKnown", "x" * 9_900
    assert contexts("Known") == [both, both, "Known", "Known", "Known"]
    assert contexts(full) == [full] * 5
    # What the server leaves of the briefing's budget.
    assert len(f"{REMINDER}\n".encode()) <= 250


@pytest.mark.parametrize(
    ("start", "comes"),
    [
        ({}, True),
        ({"turn_attribution": {"turn_trigger": "exec"}}, False),
        ({"turn_attribution": None}, False),
        ({"collaboration_mode_kind": "plan"}, False),
        ({"turn_id": "earlier"}, False),
    ],
    ids=str,
)
def test_codex_continues_only_a_turn_that_a_person_began(online, session, start, comes):
    attended = {"type": "task_started", "turn_attribution": {"turn_trigger": "user"}}
    session.record(type="event_msg", payload=attended | {"turn_id": "first"})
    session.record(type="event_msg", payload=attended | {"turn_id": "now"} | start)
    commit = session.tool("Bash", {"command": COMMIT}, "")
    item = {"id": commit["tool_use_id"], "exit_code": 0, "result": attended | {"turn_id": "now"}}
    session.record(type="event_msg", payload={"type": "item_completed", "item": item})

    for payload in (session.prompt("Commit it"), commit):
        online.hook(payload, "codex")
    answer = online.hook(session.stop() | {"turn_id": "now"}, "codex")

    assert (answer.get("decision") == "block", is_checkpoint(answer)) == (comes, comes)


@pytest.mark.parametrize(
    ("details", "comes"),
    [({"attended": True}, True), ({"attended": True, "agent": "plan"}, False), ({}, False)],
    ids=str,
)
def test_opencode_continues_an_attended_turn_once(online, clone, details, comes):
    def send(output, given=None, **more):
        given = {"sessionID": "s", **(given or {})}
        payload = {"directory": str(clone), "input": given, "output": output, **more}
        return online.hook(payload, "opencode")

    send({"parts": [{"type": "text", "text": "Commit it"}]})
    send({"metadata": {"exit": 0}}, {"tool": "bash", "args": {"command": COMMIT}})
    remark = send({"text": "Nearly there."}, interim=True, **details)
    ending = send({"text": "Done."}, **details)
    send({"parts": [{"type": "text", "text": CHECKPOINT, "synthetic": True}]})
    later = [send({"text": f"Saved {n}."}, **details) for n in range(3)]

    assert list(map(is_checkpoint, [remark, ending, *later])) == [False, comes, False, False, False]


@pytest.mark.parametrize("wrapper", ["{}", '<hook_prompt hook_run_id="stop:1">{}</hook_prompt>'])
def test_the_checkpoints_text_is_never_captured(offline, session, wrapper):
    offline.hook(session.prompt(wrapper.format(CHECKPOINT)), "codex")

    assert offline.queued() == []


def test_a_sessions_state_is_private_holds_no_words_and_survives_parallel_hooks(online, session):
    online.hook(session.prompt("No, the KESTREL way"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(online.hook, [session.read(f"{n}.py") for n in range(8)]))
    online.hook(session.stop("The KESTREL way it is."))

    (path,) = online.client_folder.glob("sessions/*")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "KESTREL" not in path.read_text()
    assert len(json.loads(path.read_text())["files"]) == 8


def test_old_state_is_pruned_when_a_session_starts(offline, session):
    offline.hook(session.tool("CronCreate", {"prompt": "Check the build"}, {}))
    old = [*offline.client_folder.glob("sessions/*"), *offline.client_folder.glob("*/*.session")]
    for path in old:
        os.utime(path, (0, 0))

    offline.hook(Session(session.folder).start())

    assert [path.exists() for path in old] == [False] * 3
    assert len(list(offline.client_folder.glob("sessions/*"))) == 1


def test_state_that_cannot_be_kept_costs_no_context_and_brings_no_checkpoint(attended, session):
    attended.client_folder.mkdir(parents=True)
    (attended.client_folder / "sessions").write_text("in the way")

    assert "save it unasked" in context_of(attended.hook(session.start()))
    assert not turn(attended, session, session.command(COMMIT))


def test_the_unprompted_tools_are_the_memory_tools_and_some_that_only_read(pytestconfig):
    contract = json.loads((pytestconfig.rootpath / "docs/contracts/mcp-tools.json").read_text())
    only_reads = {tool["name"]: tool["annotations"]["readOnlyHint"] for tool in contract["tools"]}

    memory_tools = {name for name in only_reads if name.startswith("memory.")}
    assert memory_tools <= set(UNPROMPTED_TOOLS)
    assert all(only_reads[name] for name in set(UNPROMPTED_TOOLS) - memory_tools)
