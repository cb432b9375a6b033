import pytest
from django.db import DataError, connection, transaction

from memory.search.sql import fetch, prefer_indexes

NAMES = ("enable_seqscan", "jit", "plan_cache_mode")
APPLIED = ["off", "off", "force_generic_plan"]


def current():
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_setting(name) FROM unnest(%s::text[]) name", [list(NAMES)])
        return [value for (value,) in cursor.fetchall()]


@pytest.fixture
def defaults(db):
    with connection.cursor() as cursor:
        cursor.execute(";".join(f"RESET {name}" for name in NAMES))
    assert current() != APPLIED
    return current()


def test_the_settings_end_with_their_transaction(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        with prefer_indexes():
            assert fetch("SELECT %(number)s::int", {"number": 1}) == [(1,)]
            assert current() == APPLIED
        assert current() == ["on", "on", "auto"]


def test_an_error_leaves_no_settings_and_is_not_masked(defaults):
    with pytest.raises(DataError), transaction.atomic(), prefer_indexes():
        connection.cursor().execute("SELECT 1 / 0")
    assert current() == defaults


def test_a_statement_is_prepared_once(db):
    connection.connection.prepare_threshold = None
    for number in (1, 2):
        fetch("SELECT %(number)s::int AS once", {"number": number})
    with connection.cursor() as cursor:
        cursor.execute("SELECT generic_plans FROM pg_prepared_statements WHERE statement ~ 'once$'")
        assert cursor.fetchall() == [(2,)]
    assert connection.connection.prepare_threshold is None


def test_indexing_keeps_the_settings_for_the_checks_at_its_commit(writer, defaults):
    writer.api("source.import", title="Notes", text="Invoices go out on Mondays.")
    assert current() == APPLIED
