"""Changing the model, and the job's manners towards other work."""

from contextlib import closing
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection
from django.utils import timezone
from django_q.models import OrmQ

from memory import tasks
from memory.embeddings import embedding
from memory.models import Embedding
from memory.search import vectors

NOTE = "The staging database is wiped every night."


@pytest.fixture
def notes(writer, endpoint):
    turns = [{"text": NOTE}, *({"text": f"Filler {number}"} for number in range(139))]
    writer.api("source.import", title="Notes", turns=turns)
    run_until_done(writer)


@pytest.fixture
def restart(settings):
    def restart_with(**changes):
        connection.check_constraints()  # As a commit would: TRUNCATE refuses pending checks.
        for name, value in {**changes, "STARTED_AT": timezone.now()}.items():
            setattr(settings, name, value)
        return embedding.current(wait=None)

    return restart_with


@pytest.fixture
def short_turns(notes, monkeypatch):
    monkeypatch.setattr(vectors, "TURN_SECONDS", 0)


def run_until_done(person):
    for _ in range(10):
        tasks.embed_entries()
        if (status := person.api("index.status"))["state"] == "ready":
            return status
    raise AssertionError(status)


def by_meaning(person):
    return person.api.recalled("staging database wiped", channels=["semantic"])[:1]


def stored_models():
    return set(Embedding.objects.values_list("model", flat=True))


def queued_jobs():
    return [job.func() for job in OrmQ.objects.all()].count("memory.tasks.embed_entries")


def test_a_change_shows_its_progress_and_never_mixes_models(client, writer, short_turns, restart):
    new = restart(EMBEDDING_MODEL="second")
    assert client.get("/healthz").json()["pending_jobs"] == 3
    assert by_meaning(writer) == []

    tasks.embed_entries()
    status = writer.api("index.status")
    assert (status["state"], status["done"], status["total"]) == ("embedding", 64, 140)
    assert stored_models() == {new.name}
    assert writer.api.recalled("staging") == [NOTE]
    for page in ("", "search/", "embeddings/"):
        assert "64 of 140" in writer.browser.get(f"/brains/shop/{page}").text

    run_until_done(writer)
    assert by_meaning(writer) == [NOTE]
    assert client.get("/healthz").json()["pending_jobs"] == 0


def test_an_interrupted_change_resumes_where_it_stopped(writer, endpoint, short_turns, restart):
    restart(EMBEDDING_MODEL="interrupted")
    tasks.embed_entries()
    endpoint.before = lambda texts: 503 if "Filler 50" in texts else None
    tasks.embed_entries()
    status = writer.api("index.status")
    assert status["done"] == 64
    assert "answered 503" in status["last_error"]
    writer.api("memory.contribute", text="Refunds take five days.")
    assert writer.api.recalled("refunds", channels=["keyword"])

    endpoint.before, endpoint.embedded = lambda texts: None, []
    new = restart()
    status = run_until_done(writer)
    assert (status["done"], status["last_error"]) == (141, None)
    assert "Filler 138" not in endpoint.embedded
    assert stored_models() == {new.name}


def test_a_new_entry_goes_ahead_of_the_backlog(writer, endpoint, short_turns, restart):
    restart(EMBEDDING_MODEL="second")
    writer.api("memory.contribute", text="Refunds take five days.")
    tasks.embed_entries()
    assert writer.api.recalled("refunds take five days", channels=["semantic"])


def test_the_sweep_notices_a_change_and_then_rests(writer, notes, restart):
    OrmQ.objects.all().delete()
    restart()
    tasks.sweep()
    assert queued_jobs() == 1
    tasks.embed_entries()
    tasks.sweep()
    assert queued_jobs() == 1


def test_a_model_that_does_not_work_costs_no_vector(writer, endpoint, notes, restart):
    endpoint.before = lambda texts: 404
    assert restart(EMBEDDING_MODEL="misspelt") is None
    tasks.embed_entries()
    assert Embedding.objects.count() == 140


def test_other_weights_behind_the_same_name_are_noticed(writer, endpoint, notes, restart):
    endpoint.weights = "second"
    restart()
    run_until_done(writer)
    assert endpoint.embedded.count(NOTE) == 2
    assert by_meaning(writer) == [NOTE]


def test_a_change_gives_way_to_a_backup(writer, endpoint):
    writer.api("memory.contribute", text=NOTE)
    with closing(connection.copy()) as backup, backup.cursor() as cursor:
        cursor.execute("BEGIN; LOCK memory_embedding IN ACCESS SHARE MODE")
        tasks.embed_entries()
        assert "backup" in writer.api("index.status")["last_error"]
        cursor.execute("ROLLBACK")
    assert run_until_done(writer)["last_error"] is None


def test_a_worker_with_older_settings_does_not_change_the_model_back(writer, notes, settings):
    models = stored_models()
    settings.EMBEDDING_MODEL = "older"
    tasks.embed_entries()
    status = writer.api("index.status")
    assert stored_models() == models
    assert status["state"] == "stalled"
    assert "same settings" in status["last_error"]


@pytest.mark.parametrize(("size", "is_indexed"), [(768, True), (4096, False)])
def test_vectors_of_any_size_are_searched(writer, endpoint, size, is_indexed):
    endpoint.dimensions = size
    writer.api("memory.contribute", text=NOTE)
    assert run_until_done(writer)["dimensions"] == size
    assert by_meaning(writer) == [NOTE]
    with connection.cursor() as cursor:
        indexes = connection.introspection.get_constraints(cursor, "memory_embedding")
    assert (f"embedding_nearest_{size}" in indexes) is is_indexed


def test_a_backlog_calls_in_the_other_worker(writer, semantic):
    writer.api("memory.contribute", text=NOTE)
    tasks.embed_entries()
    assert queued_jobs() == 0
    writer.api("source.import", title="Notes", turns=[{"text": "Filler"}] * 20)
    tasks.embed_entries()
    assert queued_jobs() == 1


def test_a_vector_that_an_erasure_did_not_see_goes_with_its_entry(notes):
    with connection.cursor() as cursor:
        cursor.execute("DELETE FROM memory_posting; DELETE FROM memory_entry")
    assert not Embedding.objects.exists()


def test_the_status_counts_nothing_of_another_brain(outsider, notes):
    assert outsider.api("index.status")["total"] == 0


def test_the_command_reports_and_rebuilds(writer, notes, restart):
    restart()
    report = StringIO()
    call_command("embeddings", stdout=report)
    call_command("embeddings", "--rebuild", stdout=report)
    assert "State: ready\nDone: 140 of 140" in report.getvalue()
    assert "State: embedding\nDone: 0 of 140" in report.getvalue()
    assert run_until_done(writer)["done"] == 140


def test_a_lone_write_is_embedded_at_once_and_a_stream_shares_a_job(writer, endpoint, settings):
    settings.EMBEDDING_GATHER_SECONDS = 3600
    after_a_write = vectors._Debouncer()

    def jobs_are_due():
        return [job.lock <= timezone.now() for job in OrmQ.objects.order_by("pk")]

    after_a_write()
    assert jobs_are_due() == [True]

    for _ in range(3):
        tasks.embed_entries()
        after_a_write()
    assert jobs_are_due() == [True, False]
