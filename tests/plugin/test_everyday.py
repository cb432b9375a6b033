"""The everyday commands, the Python API behind them, doctor and disconnect."""

import json
import re
import subprocess
import sys
import tomllib
import zipfile
from email import message_from_bytes
from urllib.request import urlretrieve

import pytest
from packaging.requirements import Requirement

from recollect_client.client import Client, RecollectError
from runners.client_wheel import FILENAME
from tests.plugin.browser import connect
from tests.plugin.gateway import refuse
from tests.plugin.machine import snapshot
from tests.support.server import RECOLLECT
from tests.support.sessions import SHOP


@pytest.fixture
def run(machine, clone):
    def run(*arguments, **options):
        result = machine.recollect(*arguments, cwd=clone, **options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


def test_a_claim_is_remembered_found_updated_and_forgotten(online, run):
    first = run("remember", "Staging", "listens on port 8100.", "--kind", "fact", "--json")
    assert "Staging listens on port 8100." in run("recall", "staging port")
    assert f"active, fact, by owner, {SHOP}" in run("show", first["id"])

    second = run(
        "update", first["id"], "-", "--json", stdin="\ufeffStaging listens on port 8200.\r\n"
    )

    listed = {claim["id"]: claim["status"] for claim in run("list", "--json")["items"]}
    assert listed == {first["id"]: "superseded", second["id"]: "active"}
    assert "8100" not in run("list", "--status", "active")
    assert "forgotten" in run("forget", second["id"])
    assert run("recall", "staging port") == "Nothing matches.\n"


def test_scope_is_this_repository_unless_told_otherwise(online, run, brain):
    run("remember", "Lunch is at noon.", "--everywhere")
    run("remember", "The blog uses Hugo.", "--repository", "git.example/acme/blog")

    assert "Hugo" not in run("list")
    assert "Hugo" in run("list", "--everywhere")
    assert [claim["repository"] for claim in brain.list()] == ["git.example/acme/blog", None]


def test_a_passage_can_be_shown_and_cannot_steer_the_terminal(online, run, brain):
    brain.call("source.import", title="Notes", text="Parcels leave at noon.\x1b[2J")
    (item,) = run("recall", "parcels", "--json")["items"]

    assert "Parcels leave at noon.\\x1b[2J" in run("show", item["id"])


def test_with_the_agents_token_remember_says_how_to_share(paired, clone):
    result = paired.recollect("remember", "Parcels leave at noon.", cwd=clone)

    assert "unverified" in result.stdout
    assert "recollect accept" in result.stderr


def test_status_tells_what_it_can_while_the_server_is_down(online, run, clone, gateway, session):
    assert "owner, a manager" in run("status")
    gateway.fault = refuse(503)
    online.hook(session.prompt("Hello"))

    result = online.recollect("status", cwd=clone)

    assert result.returncode == 1
    assert "1 event waiting" in result.stdout


def test_the_python_api_pages_and_raises(brain, monkeypatch):
    monkeypatch.setattr("recollect_client.client._PAGE_SIZE", 2)
    stored = [brain.remember(text)["id"] for text in ("Tea is hot.", "Ice is cold.", "Mud is wet.")]

    assert [claim["id"] for claim in brain.list()] == stored[::-1]
    assert brain.recall("mud")["items"][0]["id"] == stored[2]
    with pytest.raises(RecollectError) as refusal:
        Client(brain.url, brain.brain, "rcl_wrong").status()
    assert refusal.value.status == 401


def test_bash_completes_commands_and_choices(machine):
    script = (
        f'PATH={RECOLLECT.parent}:$PATH; eval "$(recollect completion bash)"; '
        'for COMP_LINE in "recollect reca" "recollect list --status wi"; do '
        'COMP_POINT=${#COMP_LINE}; _python_argcomplete recollect; echo "${COMPREPLY[@]}"; done'
    )
    assert machine.run("bash", "-c", script).stdout.split() == ["recall", "withdrawn"]


def failures(machine, folder):
    before = snapshot(machine.home)
    checks = json.loads(machine.recollect("doctor", "--json", cwd=folder).stdout)["checks"]
    assert snapshot(machine.home) == before
    return {check["check"]: check["message"] for check in checks if check["ok"] is False}


def test_doctor_names_each_fault_with_its_remedy(
    machine, session, server, brain_and_token, dead_url
):
    slug, token = brain_and_token

    def failing(*configuration):
        machine.configure(*configuration)
        return failures(machine, session.folder)

    assert "recollect connect URL" in failures(machine, session.folder)["Folder"]
    assert "recollect up" in failing(dead_url, slug, token)["Server"]
    machine.hook(session.prompt("Hello"))
    machine.settle()
    assert "valid RECOLLECT_TOKEN" in failing(server.url, slug, "rcl_wrong")["Credential"]
    assert "Check the name" in failing(server.url, "other", token)["Brain"]
    faults = failing(server.url, slug, token)
    assert faults.keys() == {"Hooks", "Queue"}
    assert "recollect flush" in faults["Queue"]


def test_disconnect_keeps_the_credential_until_the_last_folder_goes(
    paired, clone, browser, brain, gateway, session
):
    blog = paired.repository("blog", remote=None)
    connect(paired, blog, browser, brain.brain, url=gateway.url)
    brain.call("skills.publish", files={"release/SKILL.md": "Tag."})
    paired.hook(session.start())

    first = paired.recollect("disconnect", cwd=clone)

    assert "The plugin stays" in first.stdout
    assert not (clone / ".claude").exists()
    assert paired.hook(session.prompt("Hello")) == {}
    assert paired.recollect("status", cwd=blog).returncode == 0
    assert "is not connected" in paired.recollect("disconnect", cwd=clone).stderr
    assert "Revoked" in paired.recollect("disconnect", "--all").stdout
    assert not any(paired.client_folder.glob("credentials/*"))
    assert not (paired.client_folder / "marketplace").exists()


def test_the_server_offers_a_client_that_installs_and_runs(
    server, browser, brain, tmp_path, pytestconfig
):
    page = browser.open(f"{server.url}/brains/{brain.brain}/connect/")
    wheel, _ = urlretrieve(
        re.search(r"pipx install --force (\S+whl)", page)[1], tmp_path / FILENAME
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--target",
        tmp_path / "site",
    ]
    subprocess.run([*pip, wheel], check=True, capture_output=True)

    environment = {"PYTHONPATH": str(tmp_path / "site"), "HOME": str(tmp_path)}
    command = [sys.executable, "-S", tmp_path / "site/bin/recollect", "--help"]
    assert "backfill" in subprocess.check_output(command, env=environment, text=True)
    assert (tmp_path / "site/recollect_client/_hosts/opencode/plugin.js").exists()
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/METADATA"))
        served = message_from_bytes(archive.read(name)).get_all("Requires-Dist")
    project = tomllib.loads((pytestconfig.rootpath / "plugin/pyproject.toml").read_text())[
        "project"
    ]
    extras = [f'{each}; extra == "runner"' for each in project["optional-dependencies"]["runner"]]
    assert set(map(Requirement, served)) == set(map(Requirement, project["dependencies"] + extras))


def test_the_connect_page_fills_a_read_only_token_into_mcp_settings(browser, brain):
    page = browser.submit(
        f"{brain.url}/brains/{brain.brain}/connect/", name="Editor", read_only="on"
    )

    direct = Client(brain.url, brain.brain, re.search(r"Bearer (rcl_[\w-]+)", page)[1])

    assert direct.recall("anything")["items"] == []
    with pytest.raises(RecollectError, match="read-only"):
        direct.remember("Tea is hot.")


def test_the_commands_print_short_ids_and_take_them(online, run, brain):
    short = run("remember", "Staging listens on port 8100.").split()[0]

    [claim] = brain.list()
    assert short == claim["id"][:8]
    for command in (["list"], ["recall", "staging port"], ["show", short]):
        assert run(*command).split()[0] == short
    newer = run("update", short, "Staging listens on port 8200.").split()[0]
    assert run("forget", newer).startswith(f"{newer}  forgotten")


def test_feedback_reaches_review_where_it_can_be_dismissed(online, run):
    short = run("remember", "Staging listens on port 8100.").split()[0]

    run("feedback", short, "outdated", "--reason", "It moved.")

    assert re.search(r"Outdated +says owner\. It moved\.", run("review"))
    assert run("review", "--retired").startswith("No claim of retired rules is left.")
    run("dismiss", short)
    assert run("review", "--json")["items"] == []
