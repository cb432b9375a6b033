"""No one event, row or proxy may hold up the queue, and no outage may empty it."""

import json
import socket
import sqlite3
from contextlib import closing
from pathlib import Path
from string import Template

import pytest

from tests.plugin.gateway import refuse
from tests.plugin.session import Session
from tests.plugin.test_backfill import stored
from tests.plugin.test_upload import queue_up

CRASH = b'{"error": {"code": "server_error", "message": "The server failed."}}'
PAGE = b"<html><h1>Refused</h1></html>"


def failing_on(word, status, body):
    return lambda handler, request: word in repr(request) and handler.answer(status, body)


def change_queue(machine, script):
    machine.client_folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(machine.client_folder / "queue.sqlite3")) as database:
        database.executescript(script)


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (500, CRASH, "The server failed."),
        (403, PAGE, "HTTP 403"),
        (413, PAGE, "Let it take bodies of 1 MB."),
        (400, b'{"error": {"code": "invalid", "message": "No \\ud83d."}}', "No \ufffd."),
    ],
    ids=["crash", "firewall", "too large", "unstorable reason"],
)
def test_events_that_always_fail_are_set_aside_and_the_rest_keep_their_order(
    online, gateway, session, brain, status, body, reason
):
    queue_up(online, gateway, map(session.stop, ["a", "poison 1", "poison 2", "b", "c"]))
    gateway.fault = failing_on("poison", status, body)

    told = online.flush().stderr

    assert "rejected 2 events" in told
    assert reason in told
    assert stored(brain) == ["a", "b", "c"]
    assert [event["text"] for event in online.queued()] == ["poison 1", "poison 2"]


def test_a_session_that_always_fails_holds_up_no_other(online, gateway, session, clone, brain):
    queue_up(online, gateway, [*map(session.stop, "abcd"), Session(clone).stop("other")])
    gateway.fault = failing_on(session.id, 500, CRASH)

    online.recollect("flush")

    assert stored(brain) == ["other"]
    assert len(online.queued()) == 4


def test_nothing_is_set_aside_while_every_event_fails(online, gateway, session, clone, brain):
    queue_up(online, gateway, [*map(session.stop, "abcd"), Session(clone).stop("e")])

    for fault in (refuse(500, CRASH), refuse(403, PAGE), refuse(404, PAGE), refuse(407)):
        gateway.fault = fault
        result = online.recollect("flush")
        assert result.returncode == 1
        assert "rejected" not in result.stderr
    gateway.fault = None

    assert online.flush().stderr == ""
    assert sorted(stored(brain)) == list("abcde")


def test_an_event_that_fails_only_for_a_moment_is_not_set_aside(online, gateway, session, brain):
    queue_up(online, gateway, map(session.stop, "ab"))
    gateway.fault = lambda handler, request: len(gateway.requests) < 3 and handler.answer(500)

    assert online.flush().stderr == ""
    assert sorted(stored(brain)) == ["a", "b"]


def test_a_proxy_that_hangs_up_on_large_bodies_gets_smaller_ones(online, gateway, session, brain):
    def hang_up(handler, request):
        if is_large := len(request.body["events"]) > 2:
            handler.connection.shutdown(socket.SHUT_RDWR)
        return is_large

    queue_up(online, gateway, map(session.stop, "abcdef"))
    gateway.fault = hang_up

    assert online.flush().stderr == ""
    assert stored(brain) == list("abcdef")


def test_damaged_rows_are_set_aside(online, gateway, session, brain):
    queue_up(online, gateway, map(session.stop, "abcdef"))
    change_queue(
        online,
        """
        UPDATE events SET event = substr(event, 1, 20) WHERE position = 1;
        UPDATE events SET session = '[]' WHERE position = 2;
        UPDATE events SET event = CAST(x'7bff00' AS TEXT) WHERE position = 4;
        UPDATE events SET event_id = 'another' WHERE position = 5;
        """,
    )

    assert "spoiled 4 events" in online.flush().stderr
    assert stored(brain) == ["c", "f"]
    assert "spoiled 4 events" in online.recollect("flush", "--retry").stderr


def test_no_command_touches_a_queue_in_a_newer_format(online, session):
    change_queue(online, "CREATE TABLE parcels (content); PRAGMA user_version = 2;")
    before = (online.client_folder / "queue.sqlite3").read_bytes()

    online.hook(session.start())
    online.hook(session.stop())
    online.settle()
    results = [online.recollect(*words.split()) for words in ("flush --discard", "status")]

    assert all("Upgrade this one" in result.stdout + result.stderr for result in results)
    assert (online.client_folder / "queue.sqlite3").read_bytes() == before


def test_a_queue_of_the_first_release_is_uploaded(online, gateway, brain):
    script = Template((Path(__file__).parent / "queues/version_1.sql").read_text())
    change_queue(online, script.substitute(url=gateway.url, brain=brain.brain, connection="0" * 24))

    assert online.recollect("flush", "--retry").returncode == 0

    assert online.queued() == []
    assert stored(brain) == [
        "Why is the café's total wrong? 🙂",
        "Read cart.py",
        "$ make test\n1 failed",
        "Edited cart.py\n- round(a)\n+ round(a, 2)",
        f"WebFetch {json.dumps({'url': 'https://docs.example'})}\nRounding",
        "It rounded too early.",
    ]
