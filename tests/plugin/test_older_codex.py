"""Transcripts in the shapes that Codex 0.48 and 0.140 write."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from recollect_client._hosts.codex.transcripts import read_all
from recollect_client._shared.events import Command, Edit, Prompt, Read, Reply

ORIGINAL, FORK = (f"01a2c209-{time}-7de2-a97f-636fb4306f2a" for time in ("1000", "3000"))
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch\n"
APPLIED = "Success. Updated the following files:\nM a.py\n"


def meta(session=ORIGINAL):
    return {"type": "session_meta", "id": session, "cwd": "/shop"}


def turn(time):
    return {"type": "task_started", "turn_id": ORIGINAL.replace("1000", time)}


def user(text):
    return {"type": "user_message", "message": text}


def call(name, arguments, output, **more):
    given = {"name": name, "arguments": json.dumps(arguments), **more}
    return [
        {"type": "function_call", "call_id": "c", **given},
        {"type": "function_call_output", "call_id": "c", "output": output},
    ]


def as_json(output, code=0):
    return json.dumps({"output": output, "metadata": {"exit_code": code}})


def chunk(output, status="exited with code 0"):
    return f"Chunk ID: 1\nWall time: 0.1 seconds\nProcess {status}\nOutput:\n{output}"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write the payloads a millisecond apart. A number among them is a pause, in seconds."""
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    (tmp_path / "sessions").mkdir()

    def read(*payloads):
        rows, clock = [], datetime(2026, 1, 1, tzinfo=UTC)
        for payload in payloads:
            clock += timedelta(seconds=payload if isinstance(payload, int) else 0.001)
            if isinstance(payload, dict):
                row = {"timestamp": clock.isoformat(), "type": payload["type"], "payload": payload}
                rows.append(f"{json.dumps(row)}\n")
        (tmp_path / "sessions/rollout.jsonl").write_text("".join(rows))
        (entries,) = read_all(bool, skipped := {})
        assert skipped == {}
        return [entry.activity for entry in entries]

    return read


@pytest.mark.parametrize(
    "rows",
    [
        call("shell", {"command": ["bash", "-lc", "make all"]}, as_json("no\n", 2)),
        call("shell", {"command": ["make", "all"]}, as_json("no\n", 2)),
        call("shell_command", {"command": "make all"}, "Exit code: 2\nWall time: 1\nOutput:\nno\n"),
        call("exec_command", {"cmd": "make all"}, chunk("no\n", "exited with code 2")),
        call("exec_command", {"cmd": "make all"}, chunk("n", "running with session ID 7"))
        + call("write_stdin", {"session_id": 7, "chars": ""}, chunk("o\n", "exited with code 2")),
    ],
)
def test_a_command_has_its_output_and_exit_code(read, rows):
    assert read(meta(), *rows) == [Command("make all", "no\n", False, 2, True)]


def test_what_is_typed_into_a_running_command_and_its_output_are_left_out(read):
    rows = call("exec_command", {"cmd": "sh"}, chunk("$", "running with session ID 7"))
    rows += call("write_stdin", {"session_id": 7, "chars": "cat .env"}, chunk("KESTREL"))
    rows += call("write_stdin", {"session_id": 7}, chunk("KESTREL"))

    assert read(meta(), *rows) == [Command("sh", "$", False, None, False)]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("shell", {"command": ["apply_patch", PATCH]}),
        ("shell", {"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}EOF"]}),
        ("apply_patch", {"input": PATCH}),
    ],
)
def test_only_a_patch_that_applied_is_an_edit(read, name, arguments):
    rows = call(name, arguments, "verification failed") + call(name, arguments, as_json(APPLIED))

    assert read(meta(), *rows) == [Edit("a.py", "a", "b", "")]


@pytest.mark.parametrize(
    "command", ["cat a.py", "sed -n '1,200p' a.py", "nl -ba a.py | sed -n '/x/p'", "head -n 5 a.py"]
)
def test_of_a_read_only_the_path_is_kept(read, command):
    rows = call("exec_command", {"cmd": command, "workdir": "/shop/src"}, chunk("KESTREL"))

    assert read(meta(), *rows) == [Read("/shop/src/a.py")]


def test_a_search_without_a_match_is_no_failure(read):
    rows = call("exec_command", {"cmd": "rg 'a|b' src"}, chunk("", "exited with code 1"))

    assert read(meta(), *rows) == [Command("rg 'a|b' src", "", True, 1, True)]


def test_an_mcp_tool_is_remote_and_our_own_is_left_out_under_any_name(read):
    rows = [
        row
        for server in ("wiki", "recollect")
        for name, more in [
            (f"{server}__find", {}),
            (f"mcp__{server}__find", {}),
            ("find", {"namespace": f"mcp__{server}__"}),
        ]
        for row in call(name, {}, "Found", **more)
    ]

    assert [(use.tool, use.remote) for use in read(meta(), *rows)] == [
        ("mcp__wiki__find", True)
    ] * 3


def test_a_turn_with_items_is_read_from_those_alone(read):
    item = {"type": "UserMessage", "id": "u", "content": [{"text": "New"}]}
    older = [turn("2000"), user("Old"), {"type": "agent_message", "message": "Yes"}]
    newer = [turn("4000"), user("New"), {"type": "item_completed", "item": item}]

    activities = read(meta(), *older, *newer, *call("exec_command", {"cmd": "ls"}, chunk("")))

    assert activities == [Prompt("Old"), Reply("Yes"), Prompt("New")]


def test_a_question_to_the_user_is_read_from_its_call_in_either_format(read):
    item = {"type": "UserMessage", "id": "u", "content": [{"text": "Go"}]}
    answers = json.dumps({"answers": {"q": {"answers": ["Tea"]}}})
    asking = call("request_user_input", {"questions": [{"id": "q", "question": "What?"}]}, answers)

    newer = read(meta(), {"type": "item_completed", "item": item}, *asking)

    assert newer == read(meta(), user("Go"), *asking)
    assert "Tea" in str(newer[-1])


@pytest.mark.parametrize("beginning", [turn("4000"), 5])
def test_a_fork_is_read_without_the_history_that_it_copied(read, beginning):
    copied = [meta(), turn("2000"), user("Shared")]

    assert read(meta(FORK), *copied, beginning, user("Own")) == [Prompt("Own")]
    assert read(meta(FORK), *copied) == []
