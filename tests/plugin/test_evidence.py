"""What the bridge gets to the server before an agent's claim."""

import json

import pytest

from tests.plugin.gateway import refuse
from tests.plugin.session import Session
from tests.plugin.test_bridge import bridge

SETTINGS = (
    "currency = EUR\n# Parcels leave the depot\n#   at noon.\nrounding = half-even\nvat = 7\n"
)


def call(machine, folder, name, **arguments):
    with bridge(machine, folder) as host:
        return host.request("tools/call", {"name": name, "arguments": arguments})


def contribute(machine, session, *quotes, **arguments):
    evidence = [{"quote": quote} for quote in quotes]
    arguments = {"text": "Invoices use half-even rounding.", "evidence": evidence, **arguments}
    return call(machine, session.folder, "memory.contribute", **arguments)


def read(machine, session, path, text):
    (session.folder / path).write_text(text)
    machine.hook(session.read(path))


def sent_lines(gateway):
    events = [event for body in gateway.bodies("plugin/capture") for event in body["events"]]
    return [(each["path"], each["text"]) for each in events if "path" in each and "text" in each]


def test_a_claim_that_quotes_a_file_just_read_checks_out(paired, session, gateway):
    paired.hook(session.start())
    read(paired, session, "invoice.conf", SETTINGS)

    result = contribute(paired, session, "rounding  =\nhalf-even")

    assert json.loads(result["content"][0]["text"])["status"] == "active"
    assert sent_lines(gateway) == [("invoice.conf", "rounding = half-even")]
    assert "currency" not in repr(gateway.requests)


def test_a_quote_brings_its_whole_lines_and_a_short_one_must_be_a_line(online, session, gateway):
    read(online, session, "invoice.conf", SETTINGS)
    read(online, session, "bundle.js", f"{'a' * 5000} let tax = 19; {'b' * 5000}")

    contribute(online, session, "the depot # at noon", "EUR", "vat = 7", "let tax = 19", " ")

    assert sent_lines(gateway) == [
        ("bundle.js", "let tax = 19"),
        ("invoice.conf", "# Parcels leave the depot\n#   at noon."),
        ("invoice.conf", "vat = 7"),
    ]


def test_no_quote_draws_out_what_may_not_be_captured(online, session, gateway):
    (online.home / "diary.txt").write_text("the outer line")
    (session.folder / "unread.txt").write_text("the unread line")
    read(online, session, ".env", "the env line")
    read(online, session, "notes.md", "<private>\nthe private line\n</private>")
    read(online, session, "listed.txt", "the listed line")
    read(online, session, "link.txt", "")
    read(online, session, "app.ini", 'password = "hunter2-KESTREL" ; the secret line')
    (online.client_folder / "never-read.txt").write_text("listed.txt")
    (session.folder / "link.txt").unlink()
    (session.folder / "link.txt").symlink_to(online.home / "diary.txt")

    names = ("outer", "unread", "env", "private", "listed", "secret")
    contribute(online, session, *(f"the {name} line" for name in names))

    assert sent_lines(gateway) == [("app.ini", 'password = "[redacted]" ; the secret line')]


def test_only_the_files_of_the_calling_session_are_searched(online, session, gateway):
    other = Session(session.folder)
    read(online, other, "invoice.conf", SETTINGS)
    online.hook(session.start())

    contribute(online, session, "rounding = half-even")
    online.hook(session.end())
    online.hook(other.end())
    contribute(online, session, "rounding = half-even")

    assert sent_lines(gateway) == []


@pytest.mark.parametrize("name", ["memory.contribute", "memory.handover"])
def test_the_queue_and_this_turns_remarks_arrive_before_the_call(online, session, gateway, name):
    online.hook(session.start())
    gateway.fault = refuse(503)
    online.hook(session.command("make", "Built"))
    online.settle()
    gateway.fault = None
    gateway.requests.clear()
    session.record_remark("The build is sound.")

    call(online, session.folder, name)
    before_the_call = list(gateway.requests)
    online.hook(session.stop())
    online.flush()

    assert [request.path.rpartition("/")[2] for request in before_the_call] == ["capture", "agent"]
    batches = [[e["text"] for e in body["events"]] for body in gateway.bodies("plugin/capture")]
    assert batches == [["Built", "The build is sound."], ["Done."]]


def test_the_call_goes_on_when_the_upload_fails(online, session, gateway):
    gateway.fault = lambda handler, request: "capture" in request.path and handler.answer(503)
    online.hook(session.prompt("Hello"))

    assert json.loads(contribute(online, session)["content"][0]["text"])["id"]
    assert len(online.queued()) == 1


@pytest.mark.parametrize("evidence", ["words", [5, {"quote": 5}], {"quote": "x"}], ids=str)
def test_malformed_evidence_gets_the_servers_own_error(online, session, evidence):
    read(online, session, "invoice.conf", SETTINGS)

    result = contribute(online, session, evidence=evidence)

    assert result["isError"]
    assert "evidence" in result["content"][0]["text"]
