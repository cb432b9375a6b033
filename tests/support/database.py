from contextlib import contextmanager
from unittest.mock import patch

import psycopg
from django.db import connection


def tables_holding(marker):
    """Every table in which the marker occurs, in any column and in any case."""
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            query = f'SELECT 1 FROM "{table}" row WHERE strpos(lower(row::text), %s) > 0 LIMIT 1'
            cursor.execute(query, [marker.lower()])
            if cursor.fetchone():
                found.append(table)
    return found


@contextmanager
def statements_run():
    """Collect the block's statements. Django's own count would miss the prepared ones."""
    statements, execute = [], psycopg.Cursor.execute

    def record(cursor, statement, *arguments, **options):
        if "SAVEPOINT" not in statement:  # These stand for a test's transactions.
            statements.append(statement)
        return execute(cursor, statement, *arguments, **options)

    with patch.object(psycopg.Cursor, "execute", record):
        yield statements
