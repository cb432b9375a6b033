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
