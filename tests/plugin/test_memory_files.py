"""Claude Code's own memory files, through the real `recollect backfill`."""

import json
import os
import pty
import re
import subprocess

import pytest

from tests.support.server import PATIENCE_SECONDS, RECOLLECT

TEXT = "Tests use a real database.\n\n**Why:** mocks hid a broken migration."
MEMORY = f"""---
name: real-database
description: "Testing: no mocks"
metadata:
  type: feedback
---

{TEXT}
"""


def write_memory(machine, folder, name="testing.md", text=MEMORY, home=".claude"):
    project = re.sub(r"[^a-zA-Z0-9]", "-", str(folder))
    path = machine.home / home / "projects" / project / "memory" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def clone(machine, brain):
    """Each test has a repository of its own, because they share a personal Brain."""
    return machine.repository(remote=f"git@git.example:acme/{brain.brain}.git")


@pytest.fixture
def backfill(online, clone):
    def backfill(*options):
        result = online.recollect("backfill", "--json", *options, cwd=clone)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return backfill


@pytest.fixture
def claims(brain):
    def claims():
        repository = f"git.example/acme/{brain.brain}"
        items = brain.call("memory.list", personal=True, repository=repository)["items"]
        return [claim for claim in items if claim["repository"] == repository]

    return claims


def test_they_become_redacted_personal_claims_of_their_repository(
    online, clone, backfill, claims, brain, gateway
):
    online.env["CLAUDE_CONFIG_DIR"] = str(online.home / "claude")
    index = "# Memory\n- [Testing](testing.md) — no mocks\n\n## Ports\n- Redis is on 6390.\n"
    secret = "## Login\nUse password=KESTREL41abc<private>\n## More\nKESTREL</private>"
    for name, text in {"testing.md": MEMORY, "MEMORY.md": index, "login.md": secret}.items():
        write_memory(online, clone, name, text, home="claude")
    write_memory(online, online.repository("shop-2"), text="KESTREL", home="claude")

    assert backfill("--memories")["memories"]["imported"] == 3

    assert {(c["text"], c["kind"], c["applies_when"], c["status"]) for c in claims()} == {
        (TEXT, "preference", "Testing: no mocks", "unverified"),
        ("Ports: - Redis is on 6390.", "note", "Ports", "unverified"),
        ("Login: Use password=[redacted]", "note", "Login", "unverified"),
    }
    assert brain.call("memory.list")["items"] == []
    assert "KESTREL" not in str(gateway.requests)


def test_yes_and_a_preview_name_them_and_send_none(online, clone, gateway):
    write_memory(online, clone)

    for options in (["--yes"], ["--preview", "--memories"], []):
        result = online.recollect("backfill", *options, cwd=clone)
        assert result.returncode == 0
        assert f"1 memory of {clone}, for your personal Brain, in testing.md" in result.stdout

    assert "Pass --memories" in result.stderr
    for options in (["--no-memories"], ["--host", "codex"], ["--since", "2999-01-01"]):
        assert "testing.md" not in online.recollect("backfill", *options, cwd=clone).stdout
    assert gateway.requests == []


@pytest.mark.parametrize(("typed", "count"), [(b"y\n", 1), (b"\n", 0)])
def test_a_terminal_is_asked(online, clone, claims, typed, count):
    write_memory(online, clone)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    options = {"env": online.env, "cwd": clone, "stdin": terminal, "timeout": PATIENCE_SECONDS}

    result = subprocess.run([RECOLLECT, "backfill"], capture_output=True, text=True, **options)

    os.close(keyboard)
    os.close(terminal)
    assert "Import 1 memory, redacted and for you alone?" in result.stderr
    assert len(claims()) == count


def test_a_second_run_adds_nothing_and_an_edit_replaces(online, clone, backfill, claims):
    write_memory(online, clone)
    backfill("--memories")
    assert backfill("--memories")["memories"]["found"] == []
    (online.client_folder / "imported-memories.json").unlink()
    assert backfill("--memories")["memories"]["known"] == 1

    write_memory(online, clone, text=MEMORY.replace("migration", "index"))
    backfill("--memories")

    assert [claim["status"] for claim in claims()] == ["unverified", "superseded"]


@pytest.mark.parametrize("decision", ["forget", "withdraw", "erase"])
def test_one_that_was_dropped_does_not_come_back(online, clone, backfill, claims, brain, decision):
    write_memory(online, clone)
    backfill("--memories")
    reason = {} if decision == "erase" else {"reason": "Wrong"}
    brain.call(f"memory.{decision}", id=claims()[0]["id"], **reason)
    before = claims()

    renamed = write_memory(online, clone, "renamed.md")
    assert backfill("--memories")["memories"]["found"] == []
    renamed.unlink()
    write_memory(online, clone, text=MEMORY.replace("migration", "index"))
    backfill("--memories")
    assert claims() == before

    if decision != "erase":
        # As on another machine.
        (online.client_folder / "imported-memories.json").unlink()
        write_memory(online, clone)
        backfill("--memories")
        assert claims() == before


def test_a_name_that_an_unconnected_folder_shares_is_left_alone(online, clone, backfill):
    (clone / "docs").mkdir()
    write_memory(online, clone / "docs")
    assert len(backfill("--preview")["memories"]["found"]) == 1

    online.repository("shop-docs")

    assert backfill("--preview")["memories"]["found"] == []


def test_a_long_file_is_cut_and_a_binary_one_is_named(online, clone, backfill, claims):
    lines = [f"- Queue number {number} is drained by its own worker." for number in range(100)]
    write_memory(online, clone, text="\n".join(lines))
    (binary := write_memory(online, clone, "image.md")).write_bytes(bytes(range(32)) * 9)

    answer = backfill("--memories")

    assert [item["path"] for item in answer["skipped"]] == [str(binary)]
    assert sorted(line for c in claims() for line in c["text"].split("\n")) == sorted(lines)
