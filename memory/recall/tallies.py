"""Merging the rows in which a trigger counts the postings. See `Tally`."""

from django.db import connection, transaction

from brains.locks import hold_until_commit

_MERGE = """
    WITH changes AS (
        DELETE FROM memory_tally WHERE NOT merged RETURNING shelf_id, term, entries, occurrences
    ), totals AS (
        DELETE FROM memory_tally WHERE merged AND (term, shelf_id) IN (
            SELECT term, shelf_id FROM changes
        )
        RETURNING shelf_id, term, entries, occurrences
    )
    INSERT INTO memory_tally (shelf_id, term, entries, occurrences, merged)
    SELECT shelf_id, term, sum(entries), sum(occurrences), true
    FROM (TABLE changes UNION ALL TABLE totals) AS counted
    GROUP BY shelf_id, term
    HAVING sum(entries) <> 0
"""


@transaction.atomic
def merge_tallies() -> None:
    hold_until_commit("tallies")
    with connection.cursor() as cursor:
        cursor.execute(_MERGE)
