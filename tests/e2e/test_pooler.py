"""An installation's whole life behind PgBouncer in transaction mode, with no setting for it."""

import psycopg

from brains.core.poolers import is_direct
from recollect_client.client import Client
from tests.e2e.faults import eventually
from tests.e2e.pgbouncer import in_every_session, running_pgbouncer
from tests.support.embeddings import EmbeddingEndpoint
from tests.support.postgres import temporary_cluster, url_of
from tests.support.server import PATIENCE_SECONDS, RunningServer
from tests.support.sessions import HostSession, prompt, reply
from tests.support.upstreams import call, open_up
from tests.support.web import logged

# PgBouncer itself keeps track of the settings that are left out here.
LEFT_BEHIND = """
    SELECT statement FROM pg_prepared_statements
    UNION ALL SELECT statement FROM pg_cursors WHERE is_holdable
    UNION ALL SELECT 'LISTEN ' || pg_listening_channels()
    UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
    UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
    UNION ALL SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN
        ('TimeZone', 'DateStyle', 'client_encoding', 'standard_conforming_strings')
        AND name NOT LIKE 'transaction%'
"""
ACROSS_TRANSACTIONS = """
from django.db import connection
from config.backups.database import run, schema_lock
print(len(list(Passage.objects.iterator(chunk_size=1))) == Passage.objects.count() > 1)
is_free = "SELECT pg_try_advisory_xact_lock(hashtextextended('schema', 0))"
with schema_lock():
    print(not any(run(is_free)[0][0] for _ in range(20)))
print(run(is_free)[0][0])
"""


def test_everything_works_and_leaves_nothing_in_a_session(tmp_path, upstream):
    with (
        temporary_cluster(durable=False) as cluster,
        psycopg.connect(url_of(cluster), autocommit=True) as direct,
        EmbeddingEndpoint() as endpoint,
    ):
        # So that Django has to set its own on each connection.
        direct.execute("ALTER DATABASE recollect SET timezone = 'Asia/Tokyo'")
        with running_pgbouncer(cluster, tmp_path / "pgbouncer.log") as url:
            with psycopg.connect(url, autocommit=True) as pooled:
                sessions = {pooled.execute("SELECT pg_backend_pid()").fetchone() for _ in range(4)}
                assert (len(sessions), is_direct(pooled), is_direct(direct)) == (4, False, True)
            env = {
                "DATABASE_URL": url,
                "RECOLLECT_WEB_PROCESSES": 2,
                "RECOLLECT_EMBEDDING_URL": endpoint.url,
                "RECOLLECT_EMBEDDING_MODEL": "any",
                "RECOLLECT_EMBEDDING_TIMEOUT_MS": 60_000,
                "RECOLLECT_QUIET_SECONDS": 0,
            }
            with RunningServer(tmp_path / "home", env=env) as server:
                token = server.issue_token("owner", "shop")
                brain = Client(server.url, "shop", token, timeout=PATIENCE_SECONDS)
                learn_and_recall(server, brain)
                open_up(brain, url=upstream.url)
                assert call(brain, "echo", "Hello")["state"] == "succeeded"
                script = server.manage("shell", "--verbosity=0", "-c", ACROSS_TRANSACTIONS)
                assert script.split() == ["True"] * 3
                assert logged(server, "--level", "warning") == []
                back_up_erase_and_restore(server, brain, tmp_path / "shop.backup")
            assert in_every_session(url, LEFT_BEHIND) == []


def recalled(brain, query, **options):
    return [item["text"] for item in brain.call("memory.recall", query=query, **options)["items"]]


def learn_and_recall(server, brain):
    eventually(lambda: server.health()["semantic"])
    brain.call("source.import", title="Refunds", text="Refunds take five days.")
    HostSession(brain.call).post(prompt("Remember: we use Redis for billing."), reply())
    server.wait_until_idle()
    assert "Redis" in next(brain.list())["text"]
    for channel in ["keyword", "semantic"] * 5:
        found = recalled(brain, "refunds take days", channels=[channel])
        assert found[0] == "Refunds take five days."


def back_up_erase_and_restore(server, brain, backup):
    assert (result := server.run("backup", str(backup))).returncode == 0, result.stderr
    brain.call("source.import", title="Coupons", text="Coupons last a month.")
    brain.call("memory.erase_text", text="five days")

    assert (result := server.run("restore", "--yes", str(backup))).returncode == 0, result.stderr

    eventually(lambda: server.health()["status"] == "ok")
    assert recalled(brain, "coupons", channels=["keyword"]) == []
    assert "five days" not in str(recalled(brain, "refunds"))
    assert "Redis" in recalled(brain, "Redis for billing")[0]
