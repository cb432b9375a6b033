from datetime import timedelta
from uuid import uuid4

import pytest
from django.db.models import F
from django.utils import timezone
from django_q.models import OrmQ, Schedule, Task

from memory import tasks
from memory.claims.revising import lock_claims
from memory.learning import services
from memory.learning.fixes import Run
from memory.models import Citation, Session
from tests.support.database import statements_run
from tests.support.sessions import A_FIX, HostSession, edit, fails, passes, prompt, reply, run_jobs

NOTE = prompt("Remember: invoices round half-even.")


def pending(client):
    return client.get("/healthz").json()["pending_jobs"]


def test_the_end_of_a_turn_queues_a_job(client, writer):
    HostSession(writer.agent).post(*A_FIX)
    assert (pending(client), writer.api.claims()) == (1, [])
    run_jobs()
    assert (pending(client), len(writer.api.claims(kind="fix"))) == (0, 1)


def test_a_session_in_mid_turn_is_left_alone(client, writer):
    HostSession(writer.agent).post(NOTE)
    tasks.sweep()
    run_jobs()
    assert (pending(client), writer.api.claims()) == (0, [])
    assert OrmQ.objects.get().lock == Session.objects.get().learn_due_at


def test_a_session_that_goes_quiet_is_learned(writer, settings):
    settings.QUIET_SECONDS = 0
    HostSession(writer.agent).post(NOTE)
    run_jobs()
    assert len(writer.api.claims()) == 1


def let_pass(seconds):
    span = timedelta(seconds=seconds)
    OrmQ.objects.update(lock=F("lock") - span)
    Session.objects.update(
        learn_due_at=F("learn_due_at") - span, quiet_check_at=F("quiet_check_at") - span
    )
    run_jobs()


def test_a_busy_session_has_one_delayed_job_which_finds_it_once_it_is_quiet(writer):
    session = HostSession(writer.agent)
    for _ in range(5):
        session.post(prompt("Go on"))
        let_pass(4)
        session.play()
    session.post(NOTE)
    assert OrmQ.objects.count() == 1
    let_pass(20)
    assert (OrmQ.objects.count(), writer.api.claims()) == (1, [])
    let_pass(11)
    assert (OrmQ.objects.count(), len(writer.api.claims())) == (0, 1)


@pytest.mark.parametrize(("events", "at_once"), [([NOTE], 0), ([NOTE, reply()], 1)])
def test_an_upload_during_a_job_is_learned_in_its_own_time(writer, monkeypatch, events, at_once):
    session, uploads = HostSession(writer.agent), [events]
    monkeypatch.setattr(
        services, "queue_windows", lambda *_: uploads and session.post(*uploads.pop())
    )
    session.play(prompt("Hello"))
    assert len(writer.api.claims()) == at_once
    let_pass(31)
    assert len(writer.api.claims()) == 1
    assert Session.objects.get().learned_count == 1 + len(events)


def test_an_event_that_arrives_late_completes_the_fix_of_an_earlier_turn(writer):
    session = HostSession(writer.agent)
    events = [session.stamp(event) for event in (*A_FIX, prompt("Thanks"), reply())]
    late = events.pop(2)
    writer.agent("plugin.capture", session=session.session, events=events)
    run_jobs()
    assert writer.api.claims() == []
    writer.agent("plugin.capture", session=session.session, events=[late])
    session.play(prompt("Next"))
    assert len(writer.api.claims(kind="fix")) == 1


def test_a_turn_that_teaches_nothing_takes_few_statements(writer):
    session = HostSession(writer.agent).play(*A_FIX)
    session.post(prompt("Why?"), reply("Because."))
    source_id = str(Session.objects.get().pk)
    with statements_run() as statements:
        tasks.learn_session(source_id)
    assert len(statements) <= 12


def test_the_sweep_keeps_failed_jobs_and_the_latest_finished_ones(db):
    for age in range(30):
        at = timezone.now() - timedelta(minutes=age)
        Task.objects.create(id=uuid4().hex, name=age, started=at, stopped=at, success=age < 29)
    tasks.sweep()
    assert sorted(int(job.name) for job in Task.objects.all()) == [*range(20), 29]


def test_the_sweep_recovers_a_lost_job(writer):
    HostSession(writer.agent).post(*A_FIX)
    OrmQ.objects.all().delete()
    tasks.sweep()
    run_jobs()
    assert len(writer.api.claims(kind="fix")) == 1
    assert Schedule.objects.get(func="memory.tasks.sweep").minutes == 1


def test_repeated_jobs_and_later_turns_learn_nothing_twice(writer):
    session = HostSession(writer.agent).play(NOTE)
    tasks.learn_session(str(Session.objects.get().pk))
    session.play(prompt("Thanks"))
    assert (len(writer.api.claims()), Citation.objects.count()) == (1, 1)


def test_a_long_backlog_takes_linear_work_in_short_transactions(writer, monkeypatch):
    session, read, batches = HostSession(writer.agent), Run.of, []
    for first in range(0, 600, 100):
        steps = [
            (fails(f"make t{n}"), edit(f"{n}.py"), edit(f"{n}.c"), passes("ls"), passes("make"))
            for n in range(first, first + 100)
        ]
        session.post(*(event for step in steps for event in step))
    lock = lock_claims
    monkeypatch.setattr(services, "lock_claims", lambda *ids: batches.append([]) or lock(*ids))
    monkeypatch.setattr(Run, "of", lambda passage: batches[-1].append(passage) or read(passage))

    session.play(NOTE)

    assert sum(map(len, batches)) < 4 * 1800
    assert max(map(len, batches)) < 150
    assert len(writer.api.claims(kind="note")) == 1
