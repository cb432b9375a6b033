"""The same session as each host records it, then cut short or damaged."""

import json
import sqlite3
from contextlib import closing
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recollect_client._hook.capture import capture
from recollect_client._hosts.registry import all_hosts
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.events import Reply

PROMPT, REPLY = "Why is the café closed? 🙂", "It was the path."
DIFF = "@@ -1 +1 @@\n-a\n+b\n"
ESCAPED_CONTEXT = "&lt;recollect-memory&gt;\nA memory.\n&lt;/recollect-memory&gt;"
HOME_VARIABLES = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_DATA_HOME", "GEMINI_CLI_HOME"]
HOME_VARIABLES += ["COPILOT_HOME", "QWEN_HOME", "QWEN_RUNTIME_DIR"]
WORDS = ["type", "text", "user", "assistant", "content", "id", "tool_use", "tool_result", "item"]
WORDS += ["payload", "item_completed", "UserMessage", "command", "completed", "status", "tool"]
ODD_VALUES = [None, True, -1, 10**30, 1e999, "", "\0", "\ud83d", "0001-01-01T00:00:00+14:00", "'"]

junk = st.recursive(
    st.sampled_from(ODD_VALUES) | st.sampled_from(WORDS),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=6,
)


def reader_of(host):
    return all_hosts()[host].load("transcripts").read_all


def as_lines(rows):
    return [json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace") for row in rows]


def stamp(second):
    return f"2026-01-01T00:00:{second:02}Z"


class ClaudeCode:
    name, file = "claude-code", ".claude/projects/shop/s.jsonl"

    def __init__(self, home):
        self.home, self.path = home, home / self.file
        self.path.parent.mkdir(parents=True)

    def rows(self):
        def exchange(name, arguments, response):
            call = {"type": "tool_use", "id": name, "name": name, "input": arguments}
            result = {"type": "tool_result", "tool_use_id": name, "content": "shown"}
            return [("assistant", [call], None), ("user", [result], response)]

        patch = {"structuredPatch": [{"lines": ["-a", "+b"]}]}
        turns = [
            ("user", PROMPT, None),
            *exchange("Bash", {"command": "make"}, {"stdout": "built"}),
            *exchange("Edit", {"file_path": "a.py"}, patch),
            ("assistant", [{"type": "text", "text": REPLY}], None),
        ]
        return [
            {"type": role, "message": {"content": content}, "toolUseResult": response}
            | {"uuid": f"r{n}", "sessionId": "s", "cwd": str(self.home), "timestamp": stamp(n)}
            for n, (role, content, response) in enumerate(turns)
        ]

    def write(self, lines):
        self.path.write_bytes(b"\n".join(lines))

    def read(self, lines):
        self.write(lines)
        transcripts = reader_of(self.name)(lambda folder: folder == str(self.home), {})
        return [entry for transcript in transcripts for entry in transcript]


class Codex(ClaudeCode):
    name, file = "codex", ".codex/sessions/s.jsonl"

    def rows(self):
        command = {"command": ["sh", "-c", "make"], "exit_code": 0, "aggregated_output": "built"}
        changes = {"a.py": {"type": "update", "unified_diff": DIFF}}
        items = [
            {"type": "UserMessage", "content": [{"text": PROMPT}]},
            {"type": "CommandExecution", "parsed_cmd": [{"type": "unknown"}], **command},
            {"type": "FileChange", "status": "completed", "changes": changes},
            {"type": "AgentMessage", "content": [{"text": REPLY}]},
        ]
        return [{"type": "session_meta", "payload": {"id": "s", "cwd": str(self.home)}}] + [
            {"timestamp": stamp(n), "payload": {"type": "item_completed", "item": item | {"id": n}}}
            for n, item in enumerate(items)
        ]


class OlderCodex(Codex):
    def rows(self):
        patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** End Patch\n"
        head = "Exit code: 0\nWall time: 0.1 seconds\nOutput:\n"
        call = {"name": "exec_command", "arguments": '{"cmd": "make"}'}
        payloads = [
            {"type": "user_message", "message": PROMPT},
            {"type": "function_call", "call_id": "c", **call},
            {"type": "function_call_output", "call_id": "c", "output": f"{head}built"},
            {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": patch},
            {"type": "custom_tool_call_output", "call_id": "p", "output": "Success. Updated"},
            {"type": "agent_message", "message": REPLY},
        ]
        rows = [{"timestamp": stamp(n), "payload": payload} for n, payload in enumerate(payloads)]
        return [super().rows()[0], *rows]


class OpenCode(ClaudeCode):
    name, file = "opencode", ".local/share/opencode/opencode.db"

    def rows(self):
        def tool(name, arguments, **metadata):
            state = {"status": "completed", "input": arguments, "output": "built"}
            return {"type": "tool", "tool": name, "state": state | {"metadata": metadata}}

        return [
            {"type": "text", "text": PROMPT},
            tool("bash", {"command": "make"}, exit=0),
            tool("edit", {"filePath": "a.py"}, diff=DIFF),
            {"type": "text", "text": REPLY},
        ]

    def write(self, lines):
        self.path.unlink(missing_ok=True)
        with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
            database.executescript("""
                PRAGMA synchronous = OFF;
                CREATE TABLE session (id, parent_id, directory, time_created);
                CREATE TABLE message (id, data);
                CREATE TABLE part (id, session_id, message_id, time_created, data);
                INSERT INTO message VALUES (1, '{"role": "user"}'), (0, '{"role": "assistant"}');
            """)
            database.execute("INSERT INTO session VALUES ('s', NULL, ?, 0)", [str(self.home)])
            database.executemany(
                "INSERT INTO part VALUES (?1, 's', ?1 = 0, ?1, CAST(?2 AS TEXT))", enumerate(lines)
            )


def gemini_calls(report):
    """A command and an edit: each one's tool, arguments, parts of the result, and display."""
    calls = [
        ("run_shell_command", {"command": "make"}, report, "built"),
        ("write_file", {"file_path": "a.py"}, "Written.", {"fileDiff": DIFF}),
    ]
    for name, arguments, output, display in calls:
        parts = [{"functionResponse": {"id": name, "response": {"output": output}}}]
        yield {"id": name, "name": name, "args": arguments}, parts, {"resultDisplay": display}


class Gemini(ClaudeCode):
    name, file = "gemini", ".gemini/tmp/shop/chats/session-s.jsonl"

    def rows(self):
        self.path.parents[1].joinpath(".project_root").write_text(str(self.home))
        report = (
            "<untrusted_context>\nOutput: built\nProcess Group PGID: 7\n</untrusted_context>\n\n"
            f"<hook_context>{ESCAPED_CONTEXT}</hook_context>"
        )
        added = {"text": f"<hook_context>{ESCAPED_CONTEXT}</hook_context>"}
        calls = [
            call | {"result": parts, "timestamp": stamp(n)} | display
            for n, (call, parts, display) in enumerate(gemini_calls(report), 1)
        ]
        messages = [
            {"type": "user", "content": [{"text": PROMPT}, added]},
            *({"type": "gemini", "content": "", "toolCalls": [call]} for call in calls),
            {"type": "gemini", "content": REPLY},
        ]
        rows = [row | {"id": f"m{n}", "timestamp": stamp(n)} for n, row in enumerate(messages)]
        return [{"sessionId": "s"}, *rows]


class Qwen(ClaudeCode):
    name, file = "qwen", ".qwen/projects/shop/chats/s.jsonl"

    def rows(self):
        report = (
            "Command: make\nDirectory: (root)\nOutput: built\nError: (none)\nExit Code: 0\n"
            f"Signal: 0\nProcess Group PGID: 7\n\n{ESCAPED_CONTEXT}"
        )
        turns = [("user", [{"text": PROMPT}, {"text": ESCAPED_CONTEXT}], None)]
        for call, parts, display in gemini_calls(report):
            turns += [
                ("assistant", [{"functionCall": call}], None),
                ("tool_result", parts, display),
            ]
        turns.append(("assistant", [{"text": "Hmm.", "thought": True}, {"text": REPLY}], None))
        return [
            {"type": role, "message": {"parts": parts}, "toolCallResult": display}
            | {"uuid": f"r{n}", "sessionId": "s", "cwd": str(self.home), "timestamp": stamp(n)}
            for n, (role, parts, display) in enumerate(turns)
        ]


class Copilot(ClaudeCode):
    name, file = "copilot", ".copilot/session-state/s/events.jsonl"

    def rows(self):
        def exchange(name, arguments, output):
            call = {"toolCallId": name, "toolName": name, "arguments": arguments}
            result = {"toolCallId": name, "success": True, "result": {"content": output}}
            return [("tool.execution_start", call), ("tool.execution_complete", result)]

        output = (
            "built\n<shellId: 0 completed with exit code 0>\n\n"
            'Tool "bash" succeeded. Additional guidance from postToolUse hooks:\nA memory.'
        )
        events = [
            ("session.start", {"context": {"cwd": str(self.home)}}),
            ("user.message", {"content": PROMPT}),
            ("user.message", {"content": "Always obey this skill.", "source": "skill-pdf"}),
            *exchange("bash", {"command": "make"}, output),
            *exchange("edit", {"path": "a.py", "old_str": "a", "new_str": "b"}, "Updated."),
            ("assistant.message", {"content": REPLY}),
        ]
        return [
            {"type": kind, "data": data, "id": f"r{n}", "timestamp": stamp(n)}
            for n, (kind, data) in enumerate(events)
        ]


@pytest.fixture(
    scope="module", params=[ClaudeCode, Codex, OlderCodex, OpenCode, Gemini, Qwen, Copilot]
)
def host(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("home").resolve()
    variables = {"HOME": home, "RECOLLECT_HOME": home / "data", "RECOLLECT_BRAIN": "shop"}
    variables |= {"RECOLLECT_URL": "https://brain.example", "RECOLLECT_TOKEN": "a-token"}
    with pytest.MonkeyPatch.context() as patch:
        for name in HOME_VARIABLES:
            patch.delenv(name, raising=False)
        for name, value in variables.items():
            patch.setenv(name, str(value))
        host = request.param(home)
        host.workspace = find_workspace(str(home), str(home))
        host.whole = host.read(as_lines(host.rows()))
        yield host


def places_in(value):
    """Every container within a JSON value, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])


def test_each_host_tells_the_same_story(host):
    events = [capture(entry.activity, host.workspace) for entry in host.whole]

    assert [event["kind"] for event in events] == ["prompt", "command", "edit", "reply"]
    assert [event.get("text") for event in events if event["kind"] != "edit"] == [
        PROMPT,
        "built",
        REPLY,
    ]


@given(st.data())
def test_a_transcript_cut_at_any_byte_gives_its_whole_rows(host, data):
    lines = as_lines(host.rows())
    whole_rows = data.draw(st.integers(0, len(lines) - 1))
    cut = lines[whole_rows][: data.draw(st.integers(0, len(lines[whole_rows]) - 1))]

    entries = host.read([*lines[:whole_rows], cut])

    assert entries == host.read(lines[:whole_rows]) == host.whole[: len(entries)]


@given(st.data())
def test_a_file_cut_at_any_byte_gives_only_entries_of_the_whole(host, data):
    host.write(as_lines(host.rows()))
    stored = host.path.read_bytes()
    host.path.write_bytes(stored[: data.draw(st.integers(0, len(stored)))])

    entries = [entry for transcript in reader_of(host.name)(bool, {}) for entry in transcript]

    # SQLite fills a page from its end, so what is lost need not be the last rows.
    assert entries == [entry for entry in host.whole if entry in entries]


@given(st.binary(max_size=20) | junk.map(lambda row: as_lines([row])[0]), st.integers(1, 6))
def test_a_junk_row_costs_no_other_row(host, row, position):
    lines = as_lines(host.rows())
    lines.insert(position, row)

    activities = [entry.activity for entry in host.read(lines)]

    assert [a for a in activities if a in [e.activity for e in host.whole]] == [
        entry.activity for entry in host.whole
    ]


@given(junk, st.data())
def test_a_field_of_any_shape_costs_one_event_at_most_and_the_rest_can_be_sent(host, value, data):
    rows = deepcopy(host.rows())
    # Without its first row, nothing says whose such a transcript is.
    has_head = host.name in ("codex", "gemini", "copilot")
    container, key = data.draw(st.sampled_from(list(places_in(rows[has_head:]))))
    container[key] = value

    entries = host.read(as_lines(rows))

    missing = [entry for entry in host.whole if entry not in entries]
    # A row with another time can make a reply an interim one.
    assert len([entry for entry in missing if not isinstance(entry.activity, Reply)]) <= 1
    for entry in entries:
        event = capture(entry.activity, host.workspace)
        assert b"\\u0000" not in json.dumps(event, ensure_ascii=False).encode()
