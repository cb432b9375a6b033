"""What the server needs of its database."""

import pytest
from django.db import connection

from config.launcher import postgres
from config.launcher.errors import LaunchError
from memory.search.sql import fetch


def pretend_pgvector(version):
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE pg_extension SET extversion = %s WHERE extname = 'vector'", [version]
        )


@pytest.mark.parametrize("version", ["0.8.0", "0.10.1", "1.0", "0.8.1-rc1"])
def test_a_recent_pgvector_passes(db, version):
    pretend_pgvector(version)
    assert postgres.check_pgvector_version(connection) is None


def test_an_old_pgvector_that_only_needs_updating(db):
    pretend_pgvector("0.7.4")
    remedy = r"has pgvector 0\.7\.4, .* needs 0\.8 or newer\. Its server has .* vector UPDATE"
    with pytest.raises(LaunchError, match=remedy):
        postgres.check_pgvector_version(connection)


def test_an_old_pgvector_that_needs_a_new_package(db, monkeypatch):
    monkeypatch.setattr(postgres, "_OLDEST_PGVECTOR", "99.0")
    with pytest.raises(LaunchError, match="Upgrade pgvector on its server, then"):
        postgres.check_pgvector_version(connection)


def test_a_direct_connection_keeps_its_prepared_statements(db):
    fetch("SELECT %s::int AS kept", [1])
    assert ("SELECT $1::int AS kept",) in fetch("SELECT statement FROM pg_prepared_statements", [])
