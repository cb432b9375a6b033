"""A laptop comes back after a day, with a full queue and a token that has run out."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta

from config.launcher.postgres import embedded_cluster
from recollect_client._local.connections import Connection
from recollect_client._local.queue import open_queue
from tests.e2e.faults import Database, statement
from tests.plugin.browser import connect
from tests.plugin.gateway import refuse
from tests.plugin.session import Session, context_of
from tests.support.postgres import url_of

SESSIONS, AT_ONCE, EVENTS = 40, 4, 60
DAY = timedelta(days=1)
PASSAGES = """
    SELECT event_id, at FROM memory_passage JOIN memory_source source ON source.id = source_id
    JOIN brains_brain brain ON brain.id = source.brain_id WHERE slug = %s ORDER BY position
"""


def day_of_work(claims):
    """Each event with its session's number, as sessions that run side by side would queue them."""
    at = datetime.now(UTC) - DAY
    for first in range(0, SESSIONS, AT_ONCE):
        for step in range(EVENTS):
            for number in range(first, first + AT_ONCE):
                at += timedelta(seconds=20)
                event = {"kind": "command", "command": f"make t{step}", "text": "ok", "ok": True}
                if step == 0:
                    event = {"kind": "prompt", "text": f"Remember: {claims[number]}"}
                elif step == EVENTS - 1:
                    event = {"kind": "reply", "text": "Done."}
                yield number, {"id": f"{number}/{step}", "at": at.isoformat(), **event}


def age_tokens(machine, database, brain):
    (path,) = (machine.client_folder / "tokens").glob("*.json")
    token = json.loads(path.read_text())
    earlier = {name: token[name] - DAY.total_seconds() for name in ("renew_at", "expires_at")}
    path.write_text(json.dumps(token | earlier))
    assert database.rows(
        "UPDATE brains_token SET expires_at = expires_at - %s WHERE parent_id IS NOT NULL"
        " AND brain_id = (SELECT id FROM brains_brain WHERE slug = %s) RETURNING id",
        *(DAY, brain.brain),
    )


def test_a_day_offline_and_then_a_flush(server, machine, browser, gateway, brain, monkeypatch):
    database = Database(url_of(embedded_cluster(server.home.resolve())))
    clone, claims = machine.repository(), [statement() for _ in range(SESSIONS + 1)]
    assert connect(machine, clone, browser, brain.brain, url=gateway.url)[0] == 0
    gateway.fault = refuse(503, headers={"Retry-After": "600"})
    session = Session(clone)
    assert (
        "events are queued"
        in machine.hook(session.prompt(f"Remember: {claims[-1]}"))["systemMessage"]
    )
    machine.settle()
    age_tokens(machine, database, brain)
    # Thousands of hooks would take minutes, so the rest go straight into the hooks' queue.
    monkeypatch.setenv("RECOLLECT_HOME", machine.env["RECOLLECT_HOME"])
    (described,) = machine.queued("session")
    with open_queue() as queue:
        queue._database.execute("PRAGMA synchronous = OFF")
        for number, event in day_of_work(claims):
            queue.add(Connection(gateway.url, brain.brain), described | {"id": str(number)}, event)
    assert machine.hook(session.stop()) == {}
    assert machine.recollect("flush").returncode == 1
    machine.settle()
    queued = machine.queued()
    assert len(queued) == SESSIONS * EVENTS + 2

    gateway.fault = None
    gateway.requests.clear()
    assert machine.flush().stderr == ""
    server.wait_until_idle()

    assert machine.queued() == []
    assert len(gateway.bodies("token/renew")) == 1
    passages = database.rows(PASSAGES, brain.brain)
    assert sorted(passages) == sorted((e["id"], datetime.fromisoformat(e["at"])) for e in queued)
    for number in range(SESSIONS):
        own = [event_id for event_id, _ in passages if event_id.startswith(f"{number}/")]
        assert own == [f"{number}/{step}" for step in range(EVENTS)]
    learned = {claim["id"]: claim["text"] for claim in brain.list(kind="note")}
    assert Counter(learned.values()) == Counter(claims)
    oldest = brain.show(next(key for key, text in learned.items() if text == claims[0]))
    assert datetime.fromisoformat(oldest["valid_from"]) == dict(passages)["0/0"]
    # The outage's ten-minute pause has ended with it.
    assert claims[0] in context_of(machine.hook(Session(clone).prompt(claims[0])))
