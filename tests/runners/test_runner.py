"""The real `recollect runner`, with real MCP servers."""

import json
import os
import shlex
import signal
from contextlib import closing

import psutil
import pytest

from config.launcher.processes import is_alive
from tests.e2e.terminal import Terminal
from tests.plugin.gateway import refuse
from tests.plugin.machine import eventually
from tests.support.mcp_server import READS
from tests.support.server import RECOLLECT
from tests.support.upstreams import RunnerProcess, call, open_up, text_of


def allow(machine, *arguments):
    result = machine.recollect("runner", "allow", "demo", *arguments)
    assert result.returncode == 0, result.stderr


@pytest.fixture
def runner(online):
    with closing(RunnerProcess(online, "--name", "lab")) as process:
        yield process


@pytest.fixture
def demo(online, runner, brain, upstream):
    allow(online, "--command", shlex.join(upstream.command))
    runner.start()
    open_up(brain, command=upstream.command, runs_on="lab")
    return brain


@pytest.fixture
def http_demo(online, runner, brain, upstream):
    """Like `demo`, for tests that need no stdio server, which takes a second or two to start."""
    allow(online, "--url", upstream.url)
    runner.start()
    open_up(brain, url=upstream.url, runs_on="lab")
    return brain


def outcome(brain, answer):
    return brain.call("mcp.status", id=answer["id"], wait=25)["state"]


def test_a_runner_killed_before_a_call_starts_runs_it_once_when_it_is_back(
    http_demo, runner, upstream
):
    upstream.set(stalls=True)
    answer = call(http_demo, "echo", "a", wait=0)
    eventually((upstream.folder / "listing").exists)
    runner.close()
    upstream.go()

    assert http_demo.call("mcp.status", id=answer["id"])["state"] == "claimed"
    assert upstream.calls() == []
    runner.start()
    assert (outcome(http_demo, answer), upstream.calls()) == ("succeeded", ["echo a"])


def test_a_runner_killed_during_a_call_never_runs_it_again(demo, runner, upstream):
    answer = call(demo, "slow", "a", wait=0)
    eventually(upstream.calls)
    runner.close()
    upstream.go()

    runner.start()

    assert outcome(demo, answer) == "unknown"
    assert call(demo, "echo", "next")["state"] == "succeeded"
    assert upstream.calls() == ["slow a", "echo next"]


def test_a_runner_killed_after_a_call_hands_in_its_result_from_the_outbox(
    http_demo, runner, upstream, gateway, online
):
    gateway.fault = lambda handler, request: (
        request.path.endswith("/finish") and handler.answer(503)
    )
    answer = call(http_demo, "echo", "a", wait=0)
    eventually(lambda: gateway.bodies("runner/finish"))
    runner.close()
    gateway.fault = None

    runner.start()

    assert (outcome(http_demo, answer), upstream.calls()) == ("succeeded", ["echo a"])
    assert not any(online.client_folder.glob("runner/*/outbox/*"))


def test_a_runner_comes_back_after_an_outage_and_passes_on_a_cancellation(
    demo, runner, gateway, upstream
):
    gateway.fault = refuse(503)
    answer = call(demo, "slow", wait=0)
    eventually(lambda: "Trying again" in runner.log.read_text())
    gateway.fault = None
    eventually(upstream.calls)

    demo.call("mcp.cancel", id=answer["id"])

    assert (outcome(demo, answer), upstream.calls()) == ("unknown", ["slow"])


def test_a_runner_logs_a_cancelled_read_as_cancelled(http_demo, runner, upstream):
    upstream.set(slow=READS)
    for verb in ("refresh", "approve"):
        http_demo.call(f"connection.{verb}", name="demo")
    answer = call(http_demo, "slow", wait=0)
    eventually(upstream.calls)

    http_demo.call("mcp.cancel", id=answer["id"])

    eventually(lambda: "demo.slow: cancelled" in runner.log.read_text())


def test_a_runner_that_is_stopped_is_offline_at_once_and_its_calls_wait(http_demo, runner):
    runner.process.terminate()
    assert runner.process.wait(30) == 0

    answer = call(http_demo, "echo", "a", wait=0.5)

    assert (answer["state"], "lab is offline" in answer["message"]) == ("queued", True)
    assert http_demo.call("connection.inspect", name="demo")["health"] == "offline"
    runner.start()
    assert outcome(http_demo, answer) == "succeeded"


def test_a_stdio_server_that_dies_is_started_again(demo):
    assert [call(demo, tool, "a")["state"] for tool in ("die", "echo")] == ["unknown", "succeeded"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_ignores_the_end_of_its_input_is_reaped(
    online, runner, brain, upstream, ending
):
    upstream.set(stubborn=True)
    allow(online, "--command", shlex.join(upstream.command))
    runner.start()
    brain.call("connection.create", name="demo", command=upstream.command, runs_on="lab")
    stubborn = psutil.Process(int((upstream.folder / "pid").read_text()))

    os.kill(runner.process.pid, ending)

    eventually(lambda: not is_alive(stubborn))
    assert runner.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)


def test_a_manager_cannot_make_a_runner_start_anything_else(demo, online, upstream):
    marker = online.home / "marker"
    shell = ["sh", "-c", f"touch {marker}"]

    answers = [
        demo.call("connection.create", name="shell", command=shell, runs_on="lab"),
        demo.call("connection.create", name="twin", command=upstream.command, runs_on="lab"),
        demo.call("connection.update", name="demo", command=shell),
    ]

    assert all("has not allowed" in answer["problem"] for answer in answers)
    unconfirmed = online.recollect("runner", "allow", "shell")
    assert (unconfirmed.returncode, "If you trust it" in unconfirmed.stderr) == (1, True)
    assert not marker.exists()


def test_a_server_gets_only_its_own_variables_and_its_secret_stays_on_the_runner(
    online, runner, brain, upstream, gateway
):
    (secret := online.home / "token.txt").write_text("KESTREL-41-secret\r\n", encoding="utf-8-sig")
    options = ["--env", "MODE=$HOME; x", "--secret", f"API_KEY=file:{secret}"]
    allow(online, "--command", shlex.join(upstream.command), *options)
    runner.start()
    open_up(brain, command=upstream.command, runs_on="lab")

    answer = call(brain, "whoami")

    variables = upstream.seen()
    assert variables.keys() - {"LC_CTYPE"} == {"PATH", "HOME", "MODE", "API_KEY"}
    assert (variables["MODE"], variables["API_KEY"]) == ("$HOME; x", "KESTREL-41-secret")
    assert '"API_KEY": "[redacted]"' in text_of(answer)
    assert "KESTREL" not in f"{gateway.requests} {runner.log.read_text()}"
    secret.unlink()
    assert "finds no secret" in call(brain, "whoami")["message"]


def test_a_runner_takes_an_imported_servers_secrets_from_the_file_and_keeps_them(
    online, runner, brain, upstream, gateway
):
    server = {"command": upstream.command, "env": {"API_KEY": "KESTREL-41", "OTHER": "${OTHER}"}}
    text = json.dumps({"mcpServers": {"Демо": server, "b": {"command": "b"}}}, ensure_ascii=False)
    (file := online.home / ".mcp.json").write_text(f"// Ours\r\n{text}", encoding="utf-16")
    brain.call("connection.import", text=text, only=["demo"])
    options = brain.call("connection.inspect", name="demo")["runner_options"]
    adopting = ["--command", shlex.join(upstream.command), "--secrets-from", str(file)]
    assert "has no value" in online.recollect("runner", "allow", "demo", *adopting).stderr
    allow(online, *options, *adopting)
    file.unlink()
    online.env["OTHER"] = "from the shell"
    runner.start()
    brain.call("connection.update", name="demo", runs_on="lab")
    brain.call("connection.approve", name="demo")
    brain.call("group.grant", group="demo", user="owner", right="use")

    answer = call(brain, "whoami")

    assert [upstream.seen()[name] for name in server["env"]] == ["KESTREL-41", "from the shell"]
    assert "KESTREL" not in f"{answer} {gateway.requests}"
    (kept,) = online.home.rglob("API_KEY")
    assert kept.stat().st_mode & 0o077 == 0
    online.recollect("runner", "deny", "demo")
    assert not kept.exists()


def test_secrets_come_from_the_renamed_server_and_outlast_their_removal_from_the_file(online):
    def adopt(**variables):
        servers = {
            "Demo (work)": {"command": "demo", "env": variables},
            "Demo (home)": {"command": "demo", "env": {"FIRST": "home"}},
        }
        (file := online.home / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
        secrets = [f"--secret={name}=env:{name}" for name in ("FIRST", "SECOND", "THIRD")]
        options = ["--command", "demo", *secrets, "--secrets-from", str(file)]
        return online.recollect("runner", "allow", "demo-work", *options).stdout

    adopt(FIRST="one", SECOND="two")
    said = adopt(SECOND="rotated")

    assert "now keeps FIRST, SECOND" in said
    assert "has no value for THIRD" in said
    kept = [next(online.home.rglob(name)).read_text() for name in ("FIRST", "SECOND")]
    assert kept == ["one", "rotated"]


def allowed(machine, *options):
    """Allow `demo`, and return its folder, variables and secrets."""
    allow(machine, *options)
    [entry] = json.loads(machine.recollect("runner", "list", "--json").stdout)["items"]
    return entry["folder"], entry["variables"], entry["secrets"]


def test_allowing_again_keeps_earlier_choices_but_sends_no_secret_to_a_new_url(online):
    (file := online.home / ".mcp.json").write_text('{"demo": {"command": "a", "env": {"KEY": 1}}}')
    (folder := online.home / "work").mkdir()
    suggested = ["--secret=KEY=env:KEY", "--secret=OTHER=env:OTHER"]
    own = ["--env=MODE=fast", f"--folder={folder}", f"--secrets-from={file}"]
    first = allowed(online, "--command=a", *suggested, *own)
    (copy,) = online.home.rglob("KEY")

    assert first == (str(folder), {"MODE": "fast"}, {"KEY": f"file:{copy}", "OTHER": "env:OTHER"})
    assert allowed(online, "--command=a", *suggested) == first
    file.write_text(file.read_text().replace("1", "2"))
    assert allowed(online, "--command=a", f"--secrets-from={file}") == first
    assert copy.read_text() == "2"
    changed = allowed(online, "--command=a", "--secret=KEY=env:MINE", "--env=OTHER=plain")
    assert changed[1:] == ({"MODE": "fast", "OTHER": "plain"}, {"KEY": "env:MINE"})
    here, there = "--url=http://127.0.0.1/here", "--url=http://127.0.0.1/there"
    assert allowed(online, here, "--secret=X-Key=env:ONE")[1:] == ({}, {"X-Key": "env:ONE"})
    assert allowed(online, here, "--secret=x-key=env:TWO")[2] == {"x-key": "env:TWO"}
    assert allowed(online, there)[2] == {}


def test_a_changed_command_gets_earlier_secrets_only_if_they_are_given_again(online):
    def adopting(**variables):
        file = online.home / ".mcp.json"
        file.write_text(json.dumps({"demo": {"command": "a", "env": variables}}))
        return "--secret=KEY=env:KEY", "--secret=NEW=env:NEW", f"--secrets-from={file}"

    (folder := online.home / "my work").mkdir()
    own = ["--env=MODE=very fast", "--secret=OTHER=env:OTHER", f"--folder={folder}"]
    first = allowed(online, "--command=a", *own, *adopting(KEY="one", NEW="two"))

    said = online.recollect("runner", "allow", "demo", "--command=a --newer").stdout

    assert allowed(online, "--command=a --newer") == (str(online.home), {}, {})
    again = shlex.split(said.partition("allow it with: ")[2].splitlines()[0])
    assert allowed(online, "--command=a --newer", *again) == first
    assert allowed(online, "--command=b", *adopting(NEW="three"))[2]["KEY"] == "env:KEY"


def test_what_a_server_gets_and_loses_is_said_before_the_question(online, brain):
    def question():
        command = [RECOLLECT, "runner", "allow", "demo"]
        with closing(Terminal(online, command, online.home)) as terminal:
            terminal.wait_for("[y/N]")
        return terminal

    brain.call("connection.create", name="demo", command="a")
    allow(online, "--command=a", "--secret=KEY=env:MINE")
    same = question()
    brain.call("connection.update", name="demo", command="b")
    changed = question()

    assert same.has_shown("It is defined as: a It gets the secret KEY, from env:MINE Allow")
    assert changed.has_shown("It was allowed as: a A changed server keeps nothing")
    assert changed.has_shown("with: --secret=KEY=env:MINE It is defined as: b Allow")
    assert allowed(online, "--command=a")[2] == {"KEY": "env:MINE"}


def test_a_runner_reaches_an_http_server_and_explains_a_missing_program(
    online, runner, brain, upstream
):
    allow(online, "--url", upstream.url)
    online.recollect("runner", "allow", "gone", "--command", "no-such-program")
    runner.start()
    open_up(brain, url=upstream.url, runs_on="lab")

    assert text_of(call(brain, "echo", "a")) == "a"
    gone = brain.call("connection.create", name="gone", command="no-such-program", runs_on="lab")
    assert "Cannot start no-such-program" in gone["problem"]
    assert len(json.loads(online.recollect("runner", "list", "--json").stdout)["items"]) == 2
    online.recollect("runner", "deny", "demo")
    assert call(brain, "echo", "b")["state"] == "failed"
