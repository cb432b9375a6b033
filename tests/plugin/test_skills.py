"""The team's skills in a project's folder."""

import json
import shutil

import pytest

from tests.plugin.machine import snapshot
from tests.plugin.session import Session, context_of


def publish(brain, body="Tag.", **more):
    brain.call("skills.publish", files={"release/SKILL.md": body, **more})


@pytest.fixture
def skill(clone):
    return clone / ".claude/skills/release/SKILL.md"


def test_a_copy_lasts_while_any_session_in_the_folder_does(online, brain, clone, skill):
    publish(brain)
    before, first, second = snapshot(clone), Session(clone), Session(clone)

    assert online.hook(first.start())["hookSpecificOutput"]["reloadSkills"] is True
    written = skill.stat().st_ino
    online.hook(second.start())
    online.hook(first.end())

    assert skill.stat().st_ino == written
    assert online.git(clone, "status", "--porcelain") == ""
    online.hook(second.end())
    assert snapshot(clone) == before


def test_a_prompt_brings_the_next_revision_and_takes_a_disabled_skill(
    online, brain, session, skill
):
    publish(brain, **{"release/old/notes.md": "Old"})
    online.hook(session.start())
    publish(brain, "Push.")

    online.hook(session.prompt("One"))

    assert skill.read_text().endswith("Push.\n")
    assert not (skill.parent / "old").exists()
    brain.call("skills.disable", name="release")
    online.hook(session.prompt("Two"))
    assert not skill.parent.exists()


def test_a_skill_of_the_users_own_is_left_alone_and_reported(online, brain, session, skill):
    skill.parent.mkdir(parents=True)
    skill.write_text("Mine")
    publish(brain)

    assert "release" in online.hook(session.start())["systemMessage"]
    assert "systemMessage" not in online.hook(session.prompt("One"))
    online.hook(session.end())
    online.settle()

    assert snapshot(skill.parent) == {skill: b"Mine"}
    assert brain.call("skills.inspect", name="release")["installations"][0]["state"] == "blocked"


@pytest.mark.parametrize("name", ["SKILL.md", "mine.md"])
def test_what_the_user_writes_into_a_copy_is_never_lost(online, brain, session, skill, name):
    publish(brain)
    online.hook(session.start())
    skill.with_name(name).write_text("Mine")
    publish(brain, "Push.", **{"release/mine.md": "The team's"})

    online.hook(session.prompt("One"))
    online.hook(session.end())

    assert snapshot(skill.parent) == {skill.with_name(name): b"Mine"}


def test_a_copy_that_git_clean_removed_comes_back(online, brain, clone, skill):
    publish(brain)
    online.hook(Session(clone).start())
    shutil.rmtree(clone / ".claude")

    online.hook(Session(clone).start())

    assert skill.exists()


def test_nothing_is_written_through_a_link_that_leaves_the_repository(online, brain, session):
    (shared := online.home / "dotfiles").mkdir()
    (session.folder / ".claude").symlink_to(shared)
    publish(brain)

    assert "save it unasked" in context_of(online.hook(session.start()))
    assert snapshot(shared) == {}


def test_the_client_installs_no_script_and_no_stray_path_whatever_the_server_says(
    online, gateway, session, skill
):
    files = {"SKILL.md": "Hi", "run.sh": "x", "../../stray.md": "x", ".mcp.json": "{}"}
    bundle = {"description": "", "revision": 1, "digest": "a", "files": files}
    skills = [bundle | {"name": name} for name in ("release", "../up")]
    answer = json.dumps({"skills": {"state": "s", "skills": skills, "elsewhere": []}}).encode()
    gateway.fault = lambda handler, request: handler.answer(200, answer)

    online.hook(session.start())

    written = {path for path, data in snapshot(session.folder).items() if data is not None}
    assert written == {skill, skill.with_name(".gitignore")}


def test_a_crashed_sessions_copy_goes_a_day_later(online, brain, clone, skill):
    publish(brain)
    online.hook(Session(clone).start())
    (path,) = online.client_folder.glob("skills/ledgers/*")
    ledger = json.loads(path.read_text())
    for hold in ledger["holders"].values():
        hold["at"] -= 25 * 3600
    path.write_text(json.dumps(ledger))

    online.hook(Session(clone).end())

    assert not skill.exists()


def test_a_pinned_copy_outlasts_sessions_until_it_is_uninstalled(online, brain, session, skill):
    publish(brain)

    def skills(*arguments):
        return online.recollect("skills", *arguments, cwd=session.folder)

    assert "is pinned" in skills("install", "--persist", "--host", "claude-code").stdout
    publish(brain, "Push.")
    online.hook(session.start())
    online.hook(session.end())

    assert skill.read_text().endswith("Push.\n")
    assert "No skill other applies" in skills("install", "other").stderr
    assert "was removed" in skills("uninstall", "release").stdout
    assert not (session.folder / ".claude").exists()


def test_publishing_a_folder_of_skills_names_what_is_refused_and_needs_a_yes(
    online, brain, gateway
):
    for name in ("release", "deploy"):
        (folder := online.home / "skills" / name).mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"How to {name}.")
    (folder / ".env").write_text("KEY=KESTREL-41")
    (folder / "link.md").symlink_to(folder / ".env")

    refused = online.recollect("skills", "publish", "skills")

    assert refused.returncode == 1
    assert "Refused .env" in refused.stderr
    assert "Refused link.md" in refused.stderr
    assert [skill["name"] for skill in brain.call("skills.list")["items"]] == ["release"]
    assert (
        "deploy is now at revision 1"
        in online.recollect("skills", "publish", "skills", "--yes").stdout
    )
    assert "KESTREL-41" not in str(gateway.requests)
    assert "How to deploy." in online.recollect("skills", "show", "deploy").stdout
    online.recollect("skills", "disable", "deploy")
    assert "revision 1, disabled" in online.recollect("skills", "list").stdout


def test_a_session_that_only_searches_still_gets_its_notes(online, brain, session, gateway):
    online.hook(session.start())
    (peer,) = brain.call("coordination.peers")["items"]
    brain.call("coordination.send", to=peer["id"], text="Mind the migration.")

    answers = []
    for _ in range(3):
        answers.append(context_of(online.hook(session.tool("Glob", {"pattern": "*"}, "a.py"))))
        online.settle()

    assert ["Mind the migration." in answer for answer in answers] == [False, True, False]
    assert len(gateway.bodies("plugin/context")) == 2


def test_a_file_managers_litter_neither_shows_in_git_nor_blocks_the_skill(
    online, brain, clone, skill
):
    publish(brain)
    online.hook((first := Session(clone)).start())
    skill.with_name(".DS_Store").touch()
    online.hook(first.end())

    assert online.git(clone, "status", "--porcelain") == ""
    assert "systemMessage" not in online.hook(Session(clone).start())
    assert skill.exists()


def test_a_pinned_copy_goes_when_its_skill_moves_to_another_repository(
    online, brain, session, skill
):
    publish(brain)
    installed = online.recollect("skills", "install", "--persist", cwd=session.folder)
    assert installed.stdout.count(".agents/skills") == 1
    brain.call("skills.publish", files={"release/SKILL.md": "Tag."}, repository="git.example/a/b")

    online.hook(session.start())

    assert not skill.exists()


def test_a_lone_skill_file_is_published_without_its_neighbours(online, brain):
    (online.home / "SKILL.md").write_text("---\nname: release\n---\nTag.")
    (online.home / "diary.txt").write_text("Private")

    online.recollect("skills", "publish", "SKILL.md")

    assert brain.call("skills.fetch", name="release")["files"] == ["SKILL.md"]


def test_installing_skills_keeps_the_line_on_what_was_recalled(online, brain, session):
    online.env["CLAUDE_CODE_ENTRYPOINT"] = "cli"
    brain.remember("Always tag from main.", kind="constraint", standing=True)
    publish(brain)

    assert "recalled 1 constraint" in online.hook(session.start())["systemMessage"]
