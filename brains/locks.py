from django.db import connection


def hold_until_commit(*name: object) -> None:
    """Make other transactions that take the same name wait, on any machine."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [":".join(map(str, name))]
        )
