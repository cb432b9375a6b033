"""Whatever goes wrong, a hook exits 0 and the prompt goes on."""

import json
import re
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from recollect_client._shared import shell
from recollect_client._shared.redaction import (
    assignments,
    neighbours,
    pairs,
    scrubbing,
    shapes,
    values,
)
from tests.plugin.gateway import Gateway, never_answer, refuse, trickle
from tests.support.server import RECOLLECT

PROMISED_SECONDS = 2
# Each of these would add milliseconds to every hook.
SLOW_MODULES = {"argparse", "asyncio", "concurrent", "dataclasses", "inspect", "logging"}
# `urllib.request` loads these, and a server on this machine is reached without it.
PROXY_MODULES = {"shutil", "tempfile"}
REQUEST_MODULES = {"email", "http", "socket", "ssl"}


@pytest.fixture
def broken_server(machine):
    with Gateway() as gateway:
        machine.configure(gateway.url, "shop", "a-token")
        yield gateway


def seconds_for(action):
    started = time.monotonic()
    action()
    return time.monotonic() - started


def modules_imported(machine, payload):
    """By the server distribution's command, which adds its own imports to the client's."""
    command = (sys.executable, "-X", "importtime", RECOLLECT, "hook", "claude-code")
    lines = machine.run(*command, stdin=json.dumps(payload)).stderr.splitlines()
    names = [line.rpartition("|")[2].strip().partition(".")[0] for line in lines]
    return set(names[names.index("site") + 1 :])


@pytest.mark.parametrize(
    "stdin",
    ["", "{", "[]", "[" * 100_000, '{"hook_event_name": "Stop", "session_id": 5}'],
    ids=["empty", "broken", "list", "deep", "mistyped"],
)
def test_bad_input_is_passed_over_in_silence(offline, stdin):
    result = offline.recollect("hook", "claude-code", stdin=stdin)

    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize("arguments", [[], ["--unknown"]])
def test_bad_arguments_do_not_block_the_prompt(machine, arguments):
    assert machine.recollect("hook", *arguments).returncode == 0


def test_without_configuration_nothing_is_said_or_written(machine, session):
    assert machine.hook(session.prompt("Hello")) == {}
    assert not machine.client_folder.parent.exists()


def test_half_a_configuration_is_named_at_session_start(offline, session):
    del offline.env["RECOLLECT_BRAIN"]

    assert "RECOLLECT_BRAIN is not set" in offline.hook(session.start())["systemMessage"]


def test_a_full_disk_is_reported_and_the_prompt_goes_on(offline, session):
    script = 'ulimit -f 0; exec "$0" hook claude-code'

    result = offline.run("sh", "-c", script, RECOLLECT, stdin=json.dumps(session.prompt("Hello")))

    assert (result.returncode, result.stderr) == (0, "")
    assert "not captured" in json.loads(result.stdout)["systemMessage"]


def test_a_damaged_queue_is_kept_and_replaced(offline, session):
    offline.client_folder.mkdir(parents=True)
    (offline.client_folder / "queue.sqlite3").write_text("not a database" * 100)

    offline.hook(session.stop("Lost"))
    offline.hook(session.stop("Kept"))

    assert [event["text"] for event in offline.queued()] == ["Kept"]
    assert (offline.client_folder / "queue.sqlite3.damaged").exists()


def test_a_burst_of_hooks_on_a_new_queue_loses_no_event(offline, session):
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(offline.hook, [session.stop() for _ in range(20)]))

    assert len(offline.queued()) == 20


def test_a_queue_in_a_newer_format_is_left_alone(offline, session):
    offline.hook(session.stop())
    with closing(sqlite3.connect(offline.client_folder / "queue.sqlite3")) as database:
        database.execute("PRAGMA user_version = 99")

    assert "Upgrade" in offline.hook(session.prompt("Hello"))["systemMessage"]
    assert len(offline.queued()) == 1


def test_a_server_that_is_down_gets_one_notice_and_events_stay_queued(offline, session):
    first, second = (offline.hook(session.prompt(text)) for text in ("One", "Two"))
    offline.settle()

    assert "Cannot reach" in first["systemMessage"]
    assert second == {}
    assert [event["text"] for event in offline.queued()] == ["One", "Two"]


@pytest.mark.parametrize("fault", [never_answer, trickle])
def test_a_hanging_server_is_waited_for_once_and_briefly(machine, session, broken_server, fault):
    broken_server.fault = fault
    answers = []

    waiting = seconds_for(lambda: answers.append(machine.hook(session.prompt("One"))))
    not_waiting = seconds_for(lambda: answers.append(machine.hook(session.prompt("Two"))))

    # The difference, so that a busy machine's slow start-up does not count as waiting.
    assert waiting - not_waiting < PROMISED_SECONDS
    assert ["systemMessage" in answer for answer in answers] == [True, False]
    assert len(broken_server.bodies("plugin/context")) == 1
    assert len(machine.queued()) == 2


def test_a_redirect_is_not_followed(machine, session, broken_server):
    with Gateway() as elsewhere:
        broken_server.fault = refuse(307, headers={"Location": elsewhere.url})

        answer = machine.hook(session.prompt("Hello"))
        machine.settle()

        assert "redirects to" in answer["systemMessage"]
        assert elsewhere.requests == []
        assert len(machine.queued()) == 1


@pytest.mark.parametrize("page", [b"<h1>Hotel wifi</h1>", b"{}"])
def test_events_stay_queued_when_something_else_answers_200(machine, session, broken_server, page):
    broken_server.fault = refuse(200, page)

    assert "hookSpecificOutput" not in machine.hook(session.prompt("Hello"))
    assert machine.recollect("flush").returncode == 1
    assert len(machine.queued()) == 1


def test_a_prompt_imports_only_the_quick_parts_of_the_standard_library(offline, session):
    offline.hook(session.start())
    modules = modules_imported(offline, session.prompt("Why is the password=hunter2 refused?"))

    assert modules - sys.stdlib_module_names == {"config", "recollect_client"}
    assert "http" in modules
    assert modules.isdisjoint(SLOW_MODULES | PROXY_MODULES)


def test_importing_the_hook_compiles_no_redaction_pattern():
    """All of them together take 30 ms, and most texts need few."""
    modules = (assignments, neighbours, pairs, scrubbing, shapes, values, shell)
    constants = [value for module in modules for value in vars(module).values()]

    assert not any(isinstance(value, re.Pattern) for value in constants)


def test_a_hook_that_only_queues_imports_no_http_code(offline, session):
    offline.hook(session.tool("Glob", {"pattern": "*.md"}, "README.md"))
    modules = modules_imported(offline, session.tool("Glob", {"pattern": "*.py"}, "tax.py"))

    assert "sqlite3" in modules
    assert modules.isdisjoint(REQUEST_MODULES | SLOW_MODULES)
