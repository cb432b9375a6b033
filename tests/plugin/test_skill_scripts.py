"""Skills with scripts on a real machine, publishing from git, and counting loads."""

import base64
import json
import os

import pytest

from recollect_client._shared.bundles import exact_digest
from recollect_client._skills.sources import open_repository
from recollect_client.client import Client
from tests.plugin.machine import snapshot
from tests.plugin.session import Session
from tests.support.scripts import LOGO, approve, lint_skill


@pytest.fixture
def reviewer(server, brain):
    """A second manager's client, in a Brain that may publish scripts."""
    script = (
        "from django.core.management import call_command\n"
        f"ScriptGrant.objects.create(brain=Brain.objects.get(slug={brain.brain!r}))\n"
        f"call_command('issue_token', 'reviewer', {brain.brain!r}, '--create', '--role', 'manager')"
    )
    return Client(server.url, brain.brain, server.manage("shell", "-c", script).split()[-1])


def opt_in(machine, browser, folder):
    link = machine.recollect("skills", "scripts", "on", cwd=folder).stdout.split()[-1]
    browser.submit(link, device=link.partition("device=")[2], opt_in="")


def test_scripts_come_with_an_opt_in_and_go_with_an_opt_out(
    online, brain, reviewer, browser, session
):
    copy, folder = session.folder / ".claude/skills/lint", session.folder
    brain.call("skills.publish", **lint_skill())
    approve(reviewer.call)

    assert "held back: lint. To allow them" in online.hook(session.start())["systemMessage"]
    held = online.recollect("skills", "install", "lint", "--host", "codex", cwd=folder)
    assert (held.returncode, "is held back" in held.stdout) == (1, True)
    opt_in(online, browser, folder)
    online.hook(session.prompt("One"))
    assert online.run(str(copy / "scripts/lint.sh")).stdout == "clean\n"
    assert (copy / "assets/logo.png").read_bytes() == LOGO
    assert not os.access(copy / "assets/logo.png", os.X_OK)

    # Too large for a hook to wait for, so the earlier revision serves meanwhile.
    font, larger = os.urandom(1_500_000), lint_skill("larger")
    larger["files_base64"]["assets/font.ttf"] = base64.b64encode(font).decode()
    brain.call("skills.publish", **larger)
    approve(reviewer.call)
    assert "Still downloading" in online.hook(session.prompt("Two"))["systemMessage"]
    assert "clean" in (copy / "scripts/lint.sh").read_text()
    online.settle()
    online.hook(session.prompt("Three"))
    assert (copy / "assets/font.ttf").read_bytes() == font

    online.recollect("skills", "install", "--persist", "--host", "codex", cwd=folder)
    assert (folder / ".agents/skills/lint/scripts/lint.sh").exists()
    online.recollect("skills", "scripts", "off", cwd=folder)
    assert not copy.exists()
    assert not (folder / ".agents").exists()
    assert b"echo larger" not in online.stored_bytes()
    assert "systemMessage" not in online.hook(Session(folder).start())
    online.recollect("skills", "scripts", "on", cwd=folder)
    online.hook(session.prompt("Four"))
    assert not copy.exists()


@pytest.mark.parametrize("fault", ["unasked", "other files"])
def test_the_client_installs_no_script_unasked_or_under_another_digest(
    online, gateway, session, fault
):
    contents = {"files": {"SKILL.md": "Hi", "run.sh": "x"}, "binaries": {}, "executables": []}
    bundle = {"name": "lint", "description": "", "revision": 1, "has_scripts": True}
    bundle |= {"digest": exact_digest(**contents), **contents}
    manifest = {"state": "s", "skills": [bundle], "elsewhere": [], "scripts": True}
    if fault == "other files":
        contents["files"]["run.sh"] = "y"
    answer = {"skills": manifest, "allowed": True, "devices": [], "url": ""}
    gateway.fault = lambda handler, request: handler.answer(200, json.dumps(answer).encode())
    if fault == "other files":
        assert online.recollect("skills", "scripts", "on").returncode == 0
    before = snapshot(session.folder)

    online.hook(session.start())

    assert gateway.bodies("plugin/context")
    assert snapshot(session.folder) == before


def test_publishing_from_git_records_the_commit_and_shows_the_difference(
    online, brain, reviewer, gateway
):
    source = online.repository("library")
    (skill := source / "skills/lint").mkdir(parents=True)

    def commit(says):
        (skill / "lint.sh").write_text(f"echo {says}\n")
        (skill / "lint.sh").chmod(0o755)
        online.git(source, "add", "skills/lint")
        online.git(source, "commit", "--message", says)
        return online.git(source, "rev-parse", "HEAD")

    def publish(*arguments, repository=None):
        git = f"--git={repository or source.as_uri()}"
        return online.recollect("skills", "publish", git, *arguments)

    (skill / "SKILL.md").write_text("Run lint.sh.")
    first = commit("one")
    online.git(source, "tag", "v1")
    (skill / "link.md").symlink_to("SKILL.md")
    (skill / "font.ttf").write_text("version https://git-lfs.github.com/spec/v1\n")
    (skill / ".env").write_text("KEY=KESTREL-41")
    (skill / "vendor").mkdir()
    online.git(source, "update-index", "--add", "--cacheinfo", f"160000,{first},skills/lint/vendor")
    latest = commit("two")
    (skill / "lint.sh").write_text("echo uncommitted\n")

    assert "another manager approves it" in publish("--ref", "v1", "skills").stdout
    shown = brain.call("skills.inspect", name="lint")
    assert (shown["origin"]["commit"], shown["origin"]["path"]) == (first, "skills/lint")
    assert shown["origin"]["repository"] == "library"
    assert shown["assets"][0]["executable"]
    assert "is unchanged" in publish("--ref", first, "./skills/lint/").stdout

    again = publish("skills/lint", "--yes", repository=source)
    assert "-echo one\n+echo two" in again.stdout
    for cause in ("link.md. It is a symbolic link", "vendor. It is a git submodule", "LFS pointer"):
        assert cause in again.stderr
    origin = brain.call("skills.inspect", name="lint")["origin"]
    assert (origin["commit"], origin["repository"]) == (latest, "git.example/acme/shop")
    assert "KESTREL-41" not in str(gateway.requests)

    mark = online.home / "ran"
    for result, cause in (
        (publish("skills/lint/vendor/a"), "is a submodule"),
        (publish("skills/lint/link.md"), "is a symbolic link"),
        (publish("skills/*"), "There is no skills/*"),
        (publish("."), "There is one in skills/lint"),
        (publish("--ref=v9", "."), "Check the address"),
        (publish("--ref=v1:refs/heads/x", "."), "not the name of a branch"),
        (publish(f"--ref=--upload-pack=touch {mark}", "."), "not the name of a branch"),
        (publish(f"--ref=--output={mark}", ".", repository=source), "There is no commit"),
        (publish(".", repository=f"--upload-pack=touch {mark}"), "Check the address"),
        (publish(".", repository=f"ext::touch {mark}"), "Check the address"),
    ):
        assert (result.returncode != 0, cause in result.stderr) == (True, True), result.stderr
    assert not mark.exists()


@pytest.mark.parametrize(
    ("remote", "shown"),
    [
        ("/home/ada/library/.git", "library"),
        ("file://localhost/home/ada/library.git", "library"),
        ("C:\\Users\\ada\\library", "library"),
        ("ada/library", "library"),
        ("git@git.example:acme/library.git", "git.example/acme/library"),
        ("https://ada:pass@git.example/acme/library", "git.example/acme/library"),
    ],
)
def test_an_origin_names_no_local_path(machine, monkeypatch, remote, shown):
    monkeypatch.setenv("HOME", str(machine.home))
    (source := machine.repository("source", remote)).joinpath("SKILL.md").write_text("Tag.")
    machine.git(source, "add", "SKILL.md")
    machine.git(source, "commit", "--message", "Add")

    with open_repository(str(source), None) as repository:
        assert repository.sources_at(".")[0].origin["repository"] == shown


def test_fetching_from_within_a_git_hook_leaves_that_repository_alone(machine, clone, monkeypatch):
    source = machine.repository("library")
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("GIT_DIR", str(clone / ".git"))

    with open_repository(source.as_uri(), None):
        assert not (clone / ".git/shallow").exists()


def test_each_way_of_loading_a_team_skill_counts_and_nothing_else(online, brain, session, gateway):
    brain.call("skills.publish", files={"release/SKILL.md": "Tag."})
    online.hook(session.start())
    path = ".claude/skills/release/SKILL.md"

    for payload in (
        session.tool("Skill", {"skill": "release"}, {"success": True}),
        session.read(path),
        session.command(f"cd . && cat {path}"),
        session.prompt("/release now"),
        session.tool("Skill", {"skill": "my-own"}, {"success": True}),
        session.command(f"ls {path}"),
        session.prompt("/release/notes is empty"),
    ):
        online.hook(payload)
    online.settle()

    assert brain.call("skills.inspect", name="release")["loads"]["total"] == 4
    assert "my-own" not in str(gateway.bodies("skills/report"))


def test_renaming_and_deleting_reach_the_folder(online, brain, session):
    brain.call("skills.publish", files={"release/SKILL.md": "Tag."})
    online.hook(session.start())

    online.recollect("skills", "rename", "release", "ship")
    online.hook(session.prompt("One"))

    assert [each.name for each in (session.folder / ".claude/skills").iterdir()] == ["ship"]
    assert "pass --yes" in online.recollect("skills", "delete", "ship").stderr
    online.recollect("skills", "delete", "ship", "--yes")
    online.hook(session.prompt("Two"))
    assert not (session.folder / ".claude").exists()
