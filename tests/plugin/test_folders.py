"""`recollect import`, `recollect index`, and the read guard behind both."""

import json
import os
from uuid import uuid4

import pytest

from recollect_client._shared.read_guard import ReadGuard, Refused
from recollect_client.client import Client
from tests.plugin.machine import eventually
from tests.support import documents


def fill(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def state_of(folder):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for path in folder.rglob("*")}


def index(machine, *arguments):
    result = machine.recollect("index", *map(str, arguments), "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["items"]


def paths_found(client, query):
    return [item["path"] for item in client.call("memory.recall", query=query)["items"]]


def test_the_guard_judges_where_a_path_leads_and_takes_only_additions(tmp_path, monkeypatch):
    monkeypatch.setenv("RECOLLECT_HOME", str(tmp_path / "data"))
    own_list = "# Mine\r\n*.diary\r\nhr/\r\n!.env\r\n".encode("utf-16")
    fill(tmp_path, {"data/client/never-read.txt": own_list, ".ssh/config": "", "a.md": "fine"})
    (tmp_path / "innocent.md").symlink_to(tmp_path / ".ssh/config")
    (tmp_path / "system").symlink_to("/proc")
    guard = ReadGuard()
    assert guard.read(str(tmp_path / "a.md")) == b"fine"
    reasons = {
        "innocent.md": "credentials",
        ".env": "credentials",
        "system/cpuinfo": "virtual",
        "x/../data/client/never-read.txt": "own data",
        "my.DIARY": "never-read",
        "hr/pay/2026.md": "never-read",
    }
    for path, reason in reasons.items():
        with pytest.raises(Refused, match=reason):
            guard.read(str(tmp_path / path))


def test_import_names_each_failure_and_goes_on(online, clone, brain):
    files = {"a.pdf": b"%PDF- cut", "b.DOCX": documents.word("Refunds"), ".env": "A=1"}
    fill(clone / "docs", files)
    os.mkfifo(clone / "docs/pipe")
    result = online.recollect("import", "docs", "missing.md", cwd=clone)
    assert result.returncode == 1
    for cause in ("damaged", "credentials", "not a regular file", "No such file"):
        assert cause in result.stderr
    [source] = brain.call("source.list")["items"]
    assert (source["ref"], source["repository"]) == ("docs/b.DOCX", "git.example/acme/shop")
    assert "1 unchanged" in online.recollect("import", "b.DOCX", cwd=clone / "docs").stdout


def test_a_folder_stays_in_step_in_the_personal_brain_until_forgotten(
    online, brain, brain_and_token, session
):
    personal, word = Client(brain.url, "personal", brain_and_token[1]), f"w{uuid4().hex}"
    files = dict.fromkeys(("a.md", "sub/b.txt", "drafts/c.md", "node_modules/d.md", "id_rsa"), word)
    notes = fill(online.home / "my notes", files | {"quarterly-budget.xlsx": b"broken"})
    before = state_of(notes)
    [first] = index(online, notes, "--exclude", "drafts")
    assert (first["added"], state_of(notes)) == (4, before)
    assert sorted(paths_found(personal, word)) == [f"{notes}/a.md", f"{notes}/sub/b.txt"]
    assert paths_found(personal, "quarterly budget") == [f"{notes}/quarterly-budget.xlsx"]
    assert brain.call("source.list")["items"] == []
    [stats] = index(online, "stats")
    assert (stats["indexed"], stats["excludes"]) == (2, ["drafts"])
    assert [each["path"] for each in stats["skipped"]] == ["id_rsa", "quarterly-budget.xlsx"]

    (notes / "a.md").rename(notes / "e.md")
    online.hook(session.start())
    eventually(lambda: f"{notes}/e.md" in paths_found(personal, word))
    online.settle()
    assert f"{notes}/a.md" not in paths_found(personal, word)
    [again] = index(online, "refresh")
    assert [again[name] for name in ("added", "changed", "unchanged")] == [0, 0, 4]

    notes.rename(online.home / "unmounted")
    assert "It is gone" in online.recollect("index").stderr
    assert len(paths_found(personal, word)) == 2
    index(online, "forget", notes)
    assert (paths_found(personal, word), index(online, "stats")) == ([], [])


def test_a_team_sees_only_the_folders_own_name(online, brain):
    wiki = fill(online.home / "wiki", {"a.md": "Refunds"})
    index(online, wiki, "--brain", brain.brain)
    assert paths_found(brain, "refunds") == ["wiki/a.md"]
    index(online, wiki)
    assert [each["files"] for each in index(online, "forget", wiki)] == [1, 1]


def test_files_go_to_another_machine_only_with_consent(machine):
    machine.configure("https://brain.invalid", "shop", "rcl_" + "t" * 43)
    result = machine.recollect("index", str(fill(machine.home / "notes", {"a.md": "Text"})))
    assert (result.returncode, "Pass --yes" in result.stderr) == (1, True)
    assert index(machine, "stats") == []
