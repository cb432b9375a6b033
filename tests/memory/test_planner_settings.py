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


def test_the_settings_end_with_the_outermost_block(defaults):
    with prefer_indexes():
        assert fetch("SELECT %(number)s::int", {"number": 1}) == [(1,)]
        assert current() == APPLIED
    assert current() == defaults


@pytest.mark.django_db(transaction=True)
def test_the_settings_apply_outside_a_transaction(defaults):
    with prefer_indexes():
        assert current() == APPLIED
    assert current() == defaults


def test_an_error_leaves_no_settings_and_is_not_masked(defaults):
    with pytest.raises(KeyError), prefer_indexes():
        raise KeyError
    assert current() == defaults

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


def test_a_recall_leaves_no_settings_in_its_callers_transaction(writer, defaults):
    writer.api("memory.contribute", text="Invoices go out on Mondays.")
    assert writer.api.recalled("invoices")
    assert current() == defaults
