"""Codex's and OpenCode's payloads, as the events that they become."""

import json

import pytest

from recollect_client._hosts.registry import NAMES

PATCH = """*** Begin Patch
*** Update File: calc.py
@@ def add(a, b):
-    return a - b
+    return a + b
*** Add File: .env
+KEY=KESTREL-41
*** Add File: ../outside.py
+x = 1
*** Delete File: old.py
*** End Patch
"""


def fields(machine, *names):
    return [tuple(event.get(name) for name in names) for event in machine.queued()]


@pytest.fixture
def codex(offline, session):
    def run(command, **item):
        payload = session.tool("Bash", {"command": command}, "shown")
        row = {
            "payload": {"type": "item_completed", "item": {"id": payload["tool_use_id"], **item}}
        }
        transcript = offline.home / "rollout.jsonl"
        transcript.write_text(f"{json.dumps(row) if item else ''}\n{{cut off")
        offline.hook(payload | {"transcript_path": str(transcript)}, "codex")

    return run


def test_a_codex_commands_outcome_comes_from_its_transcript(offline, codex):
    codex("make", exit_code=2, aggregated_output="whole")
    codex("rg absent", exit_code=1, parsed_cmd=[{"type": "search"}])
    codex("cat calc.py", exit_code=0, parsed_cmd=[{"type": "read", "path": "calc.py"}])
    codex("make unrecorded")

    assert fields(offline, "kind", "ok", "text", "path") == [
        ("command", False, "whole", None),
        ("command", True, "shown", None),
        ("read", None, None, "calc.py"),
        ("tool", False, "shown", None),
    ]


@pytest.mark.parametrize("host", ["codex", "opencode"])
def test_a_patch_is_one_edit_for_each_file_that_may_be_captured(offline, session, host):
    payload = session.tool(
        "apply_patch", {"command": PATCH}, "Success. Updated the following files"
    )
    if host == "opencode":
        call = {"tool": "apply_patch", "sessionID": "s", "args": {"patchText": PATCH}}
        payload = {"directory": str(session.folder), "input": call, "output": {"output": "Done"}}

    offline.hook(payload, host)

    assert fields(offline, "path", "before", "after") == [
        ("calc.py", "    return a - b", "    return a + b"),
        (".env", "", ""),
        ("old.py", "", ""),
    ]


def test_lines_patched_into_a_private_part_of_a_file_stay_on_the_machine(offline, session):
    (session.folder / "calc.py").write_text("# <private>\n    return a + b\n# </private>\n")

    offline.hook(session.tool("apply_patch", {"command": PATCH}, "Success. Updated"), "codex")

    assert b"return a" not in offline.stored_bytes()


def test_opencodes_quotes_injected_parts_and_own_tools_are_not_captured(offline, clone):
    def send(given, output):
        payload = {"directory": str(clone), "input": {"sessionID": "s", **given}, "output": output}
        offline.hook(payload, "opencode")

    parts = [
        {"type": "text", "text": '"Say \\"hi\\""'},
        {"type": "text", "text": "x", "synthetic": True},
    ]
    send({}, {"parts": parts})
    send(
        {"tool": "recollect_memory_recall", "args": {}},
        {"content": [{"type": "text", "text": "x"}]},
    )
    send({"tool": "jira_search", "args": {}}, {"content": [{"type": "text", "text": "PAY-1"}]})
    send(
        {"tool": "bash", "args": {"command": "sleep 9"}},
        {"output": "x", "metadata": {"exit": None}},
    )

    assert fields(offline, "kind", "text", "remote") == [
        ("prompt", 'Say "hi"', None),
        ("tool", "PAY-1", True),
        ("tool", "x", False),
    ]


def test_of_the_plugins_own_commands_only_remember_is_the_users_word(offline, session):
    for text in ("/recollect:forget We use Redis.", "/recollect:remember We use Valkey."):
        offline.hook(session.prompt(text))

    assert fields(offline, "text") == [("Remember: We use Valkey.",)]


@pytest.mark.parametrize("host", NAMES[1:])
@pytest.mark.parametrize(
    "stdin", ["", "[]", '{"input": 1, "output": {"parts": [1]}, "session_id": 2}']
)
def test_a_broken_payload_disturbs_no_host(offline, host, stdin):
    result = offline.recollect("hook", host, stdin=stdin)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
