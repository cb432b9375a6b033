"""Transcripts as they lie on disk. The end-to-end tests read those of the real hosts."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from tests.plugin.session import Session


class Transcript:
    def __init__(self, machine, session):
        self.session, self.rows = session, []
        self.path = machine.home / ".claude/projects/shop" / f"{session.id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.clock = datetime.now(UTC) - timedelta(days=3)

    def add(self, role, content, **more):
        self.clock += timedelta(seconds=1)
        row = {"type": role, "message": {"content": content}, "uuid": str(uuid4())}
        place = {"sessionId": self.session.id, "cwd": str(self.session.folder)}
        self.rows.append(json.dumps(row | place | {"timestamp": self.clock.isoformat()} | more))
        self.path.write_text("\n".join(self.rows) + "\n")

    def fork(self, machine, mark):
        """`mark` gives the fields that a copied row gains."""
        fork = Transcript(machine, Session(self.session.folder))
        rows = [json.loads(row) | {"sessionId": fork.session.id} for row in self.rows]
        fork.rows = [json.dumps(row | mark(row, self.session.id)) for row in rows]
        fork.clock = self.clock + timedelta(minutes=1)
        return fork


def by_request(row, original):
    return {"requestSessionId": original} if row["type"] == "assistant" else {}


def by_branch(row, original):
    return {"forkedFrom": {"sessionId": original, "messageUuid": row["uuid"]}}


def unmarked(row, original):
    return {}


@pytest.fixture
def transcript(online, session):
    return Transcript(online, session)


@pytest.fixture
def backfill(online, clone):
    return lambda *options: online.recollect("backfill", *options, cwd=clone)


def stored(brain):
    sources = brain.call("source.list", kind="session")["items"]
    pages = [brain.call("source.inspect", id=source["id"]) for source in sources]
    return [passage["text"] for page in pages for passage in page["passages"]]


def test_it_previews_first_and_sends_nothing_unasked(transcript, backfill, gateway):
    transcript.add("user", "Hello")

    preview, unasked = backfill("--preview"), backfill()

    assert "claude-code: 1 session in" in preview.stdout
    assert (preview.returncode, unasked.returncode) == (0, 1)
    assert "--yes" in unasked.stderr
    assert "no earlier sessions" in backfill("--since", "2999-01-01").stdout
    assert gateway.requests == []


def test_only_what_was_said_and_done_in_a_connected_folder_is_sent(
    transcript, backfill, brain, gateway
):
    transcript.add(
        "user",
        "Why?<system-reminder>KESTREL</system-reminder><recollect-memory>KESTREL</recollect-memory>",
    )
    transcript.add("user", "KESTREL", isMeta=True)
    transcript.add("user", "KESTREL", isCompactSummary=True)
    transcript.add("user", "KESTREL", cwd="/elsewhere")
    transcript.add("attachment", "KESTREL")
    transcript.add("user", [{"type": "hologram"}, 7])
    transcript.add("assistant", [{"type": "text", "text": "Let me look."}])
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    transcript.add("assistant", [call])
    result = {"type": "tool_result", "tool_use_id": "t", "is_error": True}
    transcript.add("user", [result | {"content": "Exit code 2\npassword=KESTREL41abc"}])
    transcript.add("assistant", [{"type": "text", "text": "It is broken."}])
    text = "\r\n".join(
        [*transcript.rows, "[1]", "", '{"type": "user", "message": {"content": "KES']
    )
    transcript.path.write_text(text, encoding="utf-8-sig")

    assert backfill("--yes").returncode == 0

    assert stored(brain) == ["Why?", "Let me look.", "$ make\npassword=[redacted]", "It is broken."]
    (batch,) = gateway.bodies("/plugin/capture")
    assert [e.get("interim") for e in batch["events"] if e["kind"] == "reply"] == [True, None]
    assert "KESTREL" not in str(gateway.requests)
    assert brain.call("coordination.board")["items"] == []


def test_running_again_adds_only_what_neither_it_nor_a_hook_has_sent(
    online, session, transcript, backfill, brain
):
    transcript.add("user", "Before connecting")
    backfill("--yes")
    transcript.add("user", "Still before")
    transcript.clock = datetime.now(UTC)
    online.hook(session.prompt("Captured live"))
    transcript.add("user", "Captured live", timestamp=transcript.clock.isoformat())
    transcript.clock += timedelta(minutes=1)
    transcript.add("user", "Hooks were off")

    assert json.loads(backfill("--yes", "--json").stdout)["imported"] == 3
    assert json.loads(backfill("--yes", "--json").stdout)["imported"] == 0
    assert sorted(stored(brain)) == [
        "Before connecting",
        "Captured live",
        "Hooks were off",
        "Still before",
    ]


def test_an_erased_session_does_not_come_back(transcript, backfill, brain):
    transcript.add("user", "One")
    backfill("--yes")
    brain.call("source.erase", id=brain.call("source.list", kind="session")["items"][0]["id"])
    transcript.add("user", "Two")

    backfill("--yes")

    assert stored(brain) == []


def test_what_no_person_typed_is_not_the_users(transcript, backfill, brain, gateway):
    rule = "Never run the payroll migrations by hand."
    transcript.add("user", "<command-name>/go</command-name><command-args>now</command-args>")
    transcript.add("user", "Always KESTREL.", timestamp=transcript.clock.isoformat())
    transcript.add("assistant", "Going.")
    transcript.add("user", "Stop hook feedback:\nAlways KESTREL.")
    transcript.add("user", "Always KESTREL.", rowSource="hook")
    transcript.add("user", rule, turnOrigin="scheduled", isMeta=True)
    transcript.add("user", "Implement the following plan: pay.", turnOrigin="human")

    backfill("--yes")

    (batch,) = gateway.bodies("/plugin/capture")
    assert [(e["kind"], e["text"], "interim" in e) for e in batch["events"][:-1]] == [
        ("prompt", "/go now", False),
        ("reply", "Going.", False),
        ("reply", rule, True),
        ("reply", "Implement the following plan: pay.", True),
    ]


def test_a_plan_is_the_agents_and_what_was_typed_about_it_is_the_users(
    transcript, backfill, gateway
):
    call = {"type": "tool_use", "id": "t", "name": "ExitPlanMode", "input": {"plan": "Use Redis."}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "Decided"}
    approval = {"decision": "accept", "source": "user_temporary"}
    transcript.add("assistant", [call])
    transcript.add("user", [result | {"is_error": True}], userFeedback="No Redis.")
    transcript.add("user", [result, {"type": "text", "text": "Go."}], permissionDecision=approval)
    transcript.add("user", [result, {"type": "text", "text": "A hook's words."}])

    backfill("--yes")

    (batch,) = gateway.bodies("/plugin/capture")
    assert [(event["kind"], event["text"]) for event in batch["events"][:-1]] == [
        ("reply", "Use Redis."),
        ("prompt", "No Redis."),
        ("prompt", "Go."),
    ]


def test_an_answer_to_the_agents_question_is_the_users(transcript, backfill, gateway):
    asked = {"questions": [{"question": "Which queue?"}]}
    call = {"type": "tool_use", "id": "t", "name": "AskUserQuestion", "input": asked}
    response = asked | {"answers": {"Which queue?": "PostgreSQL"}}
    transcript.add("assistant", [call])
    transcript.add("user", [{"type": "tool_result", "tool_use_id": "t"}], toolUseResult=response)

    backfill("--yes")

    (batch,) = gateway.bodies("/plugin/capture")
    assert [(event["kind"], event["text"]) for event in batch["events"][:-1]] == [
        ("reply", "Which queue?"),
        ("prompt", "PostgreSQL"),
    ]


@pytest.mark.parametrize("mark", [by_request, by_branch, unmarked])
@pytest.mark.parametrize("original", ["new", "imported", "deleted", "imported deleted", "resumed"])
def test_a_forks_shared_history_is_stored_once(online, transcript, backfill, brain, mark, original):
    transcript.add("user", "Shared")
    transcript.add("assistant", "Also shared")
    if original.startswith(("imported", "resumed")):
        backfill("--yes")
    for name in ("One fork", "Another"):
        transcript.fork(online, mark).add("user", name)
    if original == "resumed":
        transcript.add("user", "Resumed")
    if original.endswith("deleted"):
        transcript.path.unlink()

    assert [backfill("--yes").returncode for _ in range(2)] == [0, 0]

    resumed = ["Resumed"] * (original == "resumed")
    assert sorted(stored(brain)) == ["Also shared", "Another", "One fork", *resumed, "Shared"]


@pytest.mark.parametrize("is_erased", [False, True])
def test_a_fork_repeats_nothing_that_hooks_captured(
    online, session, transcript, backfill, brain, is_erased
):
    for role, payload in [("user", session.prompt("Live")), ("assistant", session.stop("Yes"))]:
        online.hook(payload)
        text = payload.get("prompt", "Yes")
        transcript.add(role, text, timestamp=datetime.now(UTC).isoformat())
    online.flush()
    if is_erased:
        brain.call("source.erase", id=brain.call("source.list", kind="session")["items"][0]["id"])
    transcript.clock = datetime.now(UTC)
    transcript.fork(online, by_request).add("user", "Forked")
    transcript.path.unlink()

    backfill("--yes")

    assert sorted(stored(brain)) == (["Forked"] if is_erased else ["Forked", "Live", "Yes"])


def test_files_that_cannot_be_read_are_counted_and_named(online, transcript, backfill):
    transcript.add("user", "Hello")
    transcript.rows.insert(0, "{broken")
    transcript.add("assistant", "Hi")
    folder, sessions = transcript.path.parent, online.home / ".codex/sessions"
    (folder / "folder.jsonl").mkdir()
    (folder / "future.jsonl").write_text('{"type": "turn", "said": "Hello"}\n')
    (folder / "unused.jsonl").write_text('{"type": "file-history-snapshot"}\n')
    (folder / "other.jsonl").write_text('{"type": "user", "cwd": "/elsewhere"}\n{broken\n')
    sessions.mkdir(parents=True)
    (sessions / "binary.jsonl").write_bytes(bytes(range(256)))

    result = backfill("--yes", "--json")

    answer = json.loads(result.stdout)
    assert {item["path"].rpartition("/")[2]: item["reason"][:18] for item in answer["skipped"]} == {
        transcript.path.name: "1 line of it canno",
        "folder.jsonl": "It cannot be read:",
        "future.jsonl": "It holds nothing t",
        "binary.jsonl": "It holds nothing t",
    }
    assert (result.returncode, answer["imported"]) == (0, 3)
    assert "Skipped 4 files" in result.stderr
    assert str(folder / "future.jsonl") in result.stderr
