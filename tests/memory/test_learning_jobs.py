from django_q.models import OrmQ, Schedule

from memory import tasks
from memory.claims.revising import lock_claims
from memory.learning import services
from memory.learning.fixes import Run
from memory.models import Citation, Session
from tests.support.sessions import A_FIX, HostSession, edit, fails, passes, prompt, run_jobs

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
