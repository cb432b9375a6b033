import threading
from contextlib import contextmanager

import pytest

from recollect_client._local import uploader
from recollect_client._local.connections import Connection
from recollect_client._shared import files
from tests.plugin.gateway import refuse
from tests.plugin.machine import eventually
from tests.plugin.session import context_of


def queue_up(machine, gateway, payloads):
    """Run hooks during an outage, so that their events wait together."""
    gateway.fault = refuse(503)
    for payload in payloads:
        machine.hook(payload)
    machine.settle()
    gateway.fault = None
    gateway.requests.clear()


def batches(gateway):
    bodies = gateway.bodies("plugin/capture")
    return [[event["text"] for event in body["events"]] for body in bodies]


def test_flush_sends_a_backlog_in_order_in_one_batch(online, gateway, session):
    queue_up(online, gateway, map(session.stop, "abc"))

    online.flush()

    assert batches(gateway) == [["a", "b", "c"]]
    assert online.queued() == []


def test_the_next_session_sends_what_an_outage_left(online, gateway, session):
    queue_up(online, gateway, [session.stop("a")])

    online.hook(session.start())
    online.settle()

    assert batches(gateway) == [["a"]]


def test_a_backlog_is_cut_into_bodies_that_the_server_takes(online, gateway, session):
    # Each is 192 kB once JSON has escaped it.
    queue_up(online, gateway, [session.stop("🙂" * 16_000) for _ in range(6)])

    online.flush()

    assert [len(batch) for batch in batches(gateway)] == [4, 2]


def test_events_queued_during_an_upload_are_sent_by_the_same_process(online, gateway, session):
    proceed = threading.Event()
    gateway.fault = lambda handler, request: not proceed.wait()
    online.hook(session.stop("a"))
    eventually(lambda: gateway.requests)

    online.hook(session.stop("b"))
    online.hook(session.stop("c"))
    uploaders = online.uploaders()
    proceed.set()
    online.settle()

    assert len(uploaders) == 1
    assert batches(gateway) == [["a"], ["b", "c"]]


def test_an_event_queued_as_the_uploader_exits_is_not_left_behind(
    online, gateway, session, brain_and_token, monkeypatch
):
    latecomers = [session.stop("late")]

    @contextmanager
    def lock_with_a_hook_just_before_release(name):
        with files.try_client_lock(name) as is_free:
            yield is_free
            while latecomers:
                online.hook(latecomers.pop())

    monkeypatch.setenv("RECOLLECT_HOME", online.env["RECOLLECT_HOME"])
    monkeypatch.setattr(uploader, "try_client_lock", lock_with_a_hook_just_before_release)

    uploader.upload(Connection(gateway.url, *brain_and_token))

    assert batches(gateway) == [["late"]]


def test_a_rejected_event_is_set_aside_and_can_be_resent(online, gateway, session):
    queue_up(online, gateway, map(session.stop, ["a", "poison", "c"]))
    gateway.fault = lambda handler, request: "poison" in repr(request) and handler.answer(413)

    assert "rejected 1 event" in online.flush().stderr
    assert [event["text"] for event in online.queued()] == ["poison"]

    gateway.fault = None
    assert online.recollect("flush", "--retry").returncode == 0
    assert online.queued() == []


@pytest.mark.parametrize("status", [401, 408, 429, 500])
def test_a_passing_refusal_leaves_events_waiting(online, gateway, session, status):
    gateway.fault = refuse(status, headers={"Retry-After": "3600"})
    online.hook(session.stop())

    result = online.recollect("flush")

    assert result.returncode == 1
    assert "still queued" in result.stderr
    assert ("no longer accepts" if status == 401 else f"HTTP {status}") in result.stderr


def test_a_readers_events_do_not_block_the_queue(server, online, brain, session):
    online.env["RECOLLECT_TOKEN"] = server.issue_token("client-reader", brain.brain, role="reader")
    brain.remember("Always tag from main.", kind="constraint", standing=True)

    assert "tag from main" in context_of(online.hook(session.start()))
    online.hook(session.stop())

    assert "rejected 1 event" in online.flush().stderr


def test_flush_sends_with_the_token_that_replaced_a_refused_one(online, gateway, session):
    good_token = online.env["RECOLLECT_TOKEN"]
    online.env["RECOLLECT_TOKEN"] = "rcl_" + "x" * 43
    assert "RECOLLECT_TOKEN" in online.hook(session.prompt("a"))["systemMessage"]
    online.settle()

    online.env["RECOLLECT_TOKEN"] = good_token

    assert online.flush().stderr == ""
    assert online.queued() == []


def test_events_never_go_to_another_brain(offline, session):
    offline.hook(session.stop())
    offline.env["RECOLLECT_BRAIN"] = "another"

    result = offline.recollect("flush")

    assert result.returncode == 1
    assert "that they were queued with" in result.stderr


def test_flush_can_discard_what_it_cannot_send(offline, session):
    offline.hook(session.stop())

    assert "Discarded 1 event" in offline.recollect("flush", "--discard").stdout
    assert offline.queued() == []


def test_a_second_outage_gets_its_own_notice(online, gateway, session):
    notices = []
    for fault in (refuse(503), refuse(503), None, refuse(503)):
        gateway.fault = fault
        notices.append("systemMessage" in online.hook(session.start()))

    assert notices == [True, False, False, True]
