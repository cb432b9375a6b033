"""A real PgBouncer in transaction mode, which gives each transaction the next connection."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager

import psycopg

from config.launcher.cluster import DATABASE, USER, Account
from config.launcher.processes import wait_until
from tests.support.server import PATIENCE_SECONDS, free_port
from tests.support.upstreams import is_listening

POOL_SIZE = 8
_SETTINGS = """
[databases]
{database} = host={sockets} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
"""


@contextmanager
def running_pgbouncer(cluster, log_path):
    """Yield the DATABASE_URL that leads through it to the cluster."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "PgBouncer is missing. `make e2e` installs it."
    port, settings = free_port(), cluster.folder / "pgbouncer.ini"
    names = {"database": DATABASE, "user": USER, "sockets": cluster.socket_folder}
    settings.write_text(_SETTINGS.format(**names, port=port, size=POOL_SIZE))
    account = Account.for_data(cluster.data)  # Like PostgreSQL, it refuses to run as root.
    account.chown(settings)
    with (
        log_path.open("wb") as log,
        subprocess.Popen([program, settings], stderr=log, **account.process_options()) as process,
    ):
        try:
            assert wait_until(lambda: is_listening(port), PATIENCE_SECONDS), log_path.read_text()
            url = f"postgresql://{USER}@127.0.0.1:{port}/{DATABASE}"
            in_every_session(url, "SELECT 1")  # It opens connections only once they are needed.
            yield url
        finally:
            process.kill()


def in_every_session(url, query):
    """Return a query's rows from all of the pool's connections, by holding them all at once."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url)) for _ in range(POOL_SIZE)]
        return [row for client in clients for row in client.execute(query)]
