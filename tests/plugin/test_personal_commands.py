"""Logging in, reviewing and erasing from a terminal, against the real server."""

import json
import os
import pty
import subprocess
from contextlib import contextmanager

import pytest

from recollect_client.client import Client, RecollectError
from tests.plugin.browser import answer_pairing
from tests.plugin.gateway import refuse
from tests.support.server import PATIENCE_SECONDS, RECOLLECT

MARKER = "KESTREL-41"


@contextmanager
def at_a_terminal(machine, *arguments, cwd=None):
    """Run `recollect` with a terminal for stdin, and yield it with a function that types a line."""
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        [RECOLLECT, *arguments],
        env=machine.env | {"BROWSER": "true"},
        cwd=cwd or machine.home,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # Away from the terminal of whoever runs the tests, which a hidden prompt would prefer.
        start_new_session=True,
    ) as process:
        try:
            yield process, lambda line: os.write(keyboard, f"{line}\n".encode())
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def succeed(machine, *arguments, **options):
    result = machine.recollect(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def decided(machine, *arguments):
    return json.loads(succeed(machine, *arguments, "--json"))["items"]


def contribute(brain, text, **fields):
    return brain.call("memory.contribute", text=text, **fields)["id"]


def held(brain, text):
    return contribute(brain, text, evidence=[{"quote": "Words that nobody said"}])


def status(brain, claim):
    return brain.call("memory.inspect", id=claim)["status"]


def personal_token(machine):
    (path,) = machine.client_folder.glob("credentials/*.personal.json")
    return json.loads(path.read_text())["token"]


def test_a_login_is_offered_kept_from_agents_and_ended(paired, session, browser, brain, gateway):
    folder = session.folder
    refused = paired.recollect("review", cwd=folder)
    assert refused.returncode == 1
    assert f"Run `recollect login {gateway.url}`" in refused.stderr

    with at_a_terminal(paired, "review", "--json", cwd=folder) as (process, type_line):
        type_line("y")
        link = next(line.strip() for line in process.stderr if "?code=" in line)
        browser.decide(link, brain.brain, "approve")
        assert json.load(process.stdout)["waiting"] == 0
    token = personal_token(paired)

    sent = []
    gateway.fault = lambda handler, request: sent.append(handler.headers["Authorization"])
    next(paired.client_folder.glob("tokens/*.json")).unlink()
    paired.hook(session.start())
    assert sent
    assert f"Bearer {token}" not in sent

    assert "Logged out" in succeed(paired, "logout")
    assert token.encode() not in paired.stored_bytes()
    with pytest.raises(RecollectError) as ended:
        Client(brain.url, brain.brain, token).call("memory.review")
    assert ended.value.status == 401
    assert "systemMessage" not in paired.hook(session.start())


def test_a_login_serves_any_folder_and_leaves_even_if_the_server_fails(
    machine, browser, brain, gateway
):
    assert answer_pairing(machine, ["login", gateway.url], browser, brain.brain)[0] == 0
    token = personal_token(machine)
    assert "0 claims to review" in succeed(machine, "review")

    gateway.fault = refuse(401)
    assert "has ended. Run `recollect login" in machine.recollect("review").stderr

    gateway.fault = refuse(502)
    result = machine.recollect("logout")
    assert result.returncode == 1
    assert "Revoke it in the portal" in result.stderr
    assert token.encode() not in machine.stored_bytes()


def test_review_shows_why_a_claim_waits_and_lets_no_text_drive_the_terminal(online, brain):
    claim = held(brain, "Deploys are frozen\x1b[2J\u202e\nforged heading")

    output = succeed(online, "review")
    error = online.recollect("pin", claim).stderr

    assert output.startswith(f"{claim[:8]}  held")
    assert "(not found) Words that nobody said" in output
    assert "\nforged" not in output
    for text in (output, error):
        assert "frozen\\x1b[2J\\u202e" in text
    assert decided(online, "review", "--unverified") == []


def test_each_decision_changes_the_claims_that_it_names(online, brain):
    first, second = held(brain, "Invoices round half-even"), held(brain, "Deploys need a tag")

    def states(*arguments):
        return [(claim["status"], claim["pinned"]) for claim in decided(online, *arguments)]

    assert states("accept", first, second) == [("active", False)] * 2
    assert states("pin", first) == [("active", True)]
    assert states("unpin", first) == [("active", False)]
    assert states("withdraw", second, "--reason", "Untrue") == [("withdrawn", False)]
    assert states("reinstate", second) == [("active", False)]
    assert "Invoices round up" in succeed(online, "correct", first, "Invoices round up")
    assert status(brain, first) == "superseded"


def test_accepting_can_replace_what_a_claim_contradicts(online, brain):
    old = contribute(brain, "The shop uses Redis for sessions.")
    new = contribute(brain, "The shop does not use Redis for sessions.")
    assert old[:8] in succeed(online, "review")

    succeed(online, "accept", new, "--replace")

    assert (status(brain, old), status(brain, new)) == ("superseded", "active")


def test_what_came_from_a_source_is_withdrawn_together(online, brain):
    text = "Refunds take five days."
    source = brain.call("source.import", title="Notes", text=text)["id"]
    claim = contribute(brain, text, evidence=[{"source": source, "quote": text}])

    both = online.recollect("withdraw", claim, "--source", source, "--reason", "Stale")
    assert "Give one of these" in both.stderr
    succeed(online, "withdraw", "--source", source, "--reason", "Stale")

    assert status(brain, claim) == "withdrawn"


def test_nothing_is_erased_without_a_yes(online, brain):
    claim = contribute(brain, f"The door code is {MARKER}")

    preview = succeed(online, "erase", "claim", claim, "--preview", "--yes")
    unasked = online.recollect("erase", "text", stdin=MARKER)
    as_argument = online.recollect("erase", "text", MARKER, "--yes")
    with at_a_terminal(online, "erase", "claim", claim) as (declined, type_line):
        type_line("")
        assert declined.wait(PATIENCE_SECONDS) == 1

    assert "1 claim" in preview
    assert (unasked.returncode, as_argument.returncode) == (1, 1)
    assert "Pass --yes" in unasked.stderr
    assert MARKER not in unasked.stderr + as_argument.stderr
    assert MARKER in brain.call("memory.inspect", id=claim)["text"]


def test_a_string_typed_at_the_hidden_prompt_is_erased(online, brain):
    source = brain.call("source.import", title="Notes", text=f"The door code is {MARKER}.")["id"]

    with at_a_terminal(online, "erase", "text") as (process, type_line):
        # The prompt discards whatever was typed before it.
        assert process.stderr.read(len("Text to erase")) == "Text to erase"
        type_line(MARKER)
        assert any("1 passage" in line for line in process.stderr)
        type_line("y")
        assert process.wait(PATIENCE_SECONDS) == 0

    assert MARKER not in json.dumps(brain.call("source.inspect", id=source))


def test_a_source_is_erased_from_a_script(online, brain):
    source = brain.call("source.import", title="Notes", text="Refunds take five days.")["id"]

    erased = json.loads(succeed(online, "erase", "source", source, "--yes", "--json"))

    assert (erased["preview"], erased["sources"]) == (False, 1)
    assert brain.call("source.list")["items"] == []
