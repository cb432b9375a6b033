import json
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit, urlunsplit

import psycopg

from config.launcher.processes import wait_until
from tests.support.postgres import temporary_postgres
from tests.support.server import PATIENCE_SECONDS, RunningServer


def test_it_answers_503_until_the_database_is_back(tmp_path):
    with (
        temporary_postgres() as url,
        psycopg.connect(
            urlunsplit(urlsplit(url)._replace(path="/postgres")), autocommit=True
        ) as admin,
        RunningServer(tmp_path / "home", env={"DATABASE_URL": url}) as server,
    ):
        token = server.issue_token("owner", "shop")

        def post(path):
            with closing(
                HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)
            ) as peer:
                peer.request(
                    "POST", f"/api/brains/shop/{path}", "{}", {"Authorization": f"Bearer {token}"}
                )
                response = peer.getresponse()
                return response.status, response.getheader("Retry-After"), json.load(response)

        assert post("memory/list")[0] == 200
        admin.execute("ALTER DATABASE recollect ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'recollect'"
        )

        # The last needs no database, so it shows that requests no longer wait for the pool.
        for path in ("memory/list", "mcp/agent", "no/such/route"):
            status, retry_after, answer = post(path)
            assert (status, retry_after, answer["error"]["code"]) == (503, "5", "unavailable")

        admin.execute("ALTER DATABASE recollect ALLOW_CONNECTIONS true")
        assert wait_until(lambda: post("memory/list")[0] == 200, PATIENCE_SECONDS)
