"""Transcripts as they lie on disk. The end-to-end tests read those of the real hosts."""

import json
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest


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
    transcript.add("assistant", [{"type": "text", "text": "Let me look. KESTREL"}])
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

    assert stored(brain) == ["Why?", "$ make\npassword=[redacted]", "It is broken."]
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
