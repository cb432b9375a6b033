"""A real PostgreSQL with pgvector, for the length of a `with` block."""

import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from config.launcher.cluster import DATABASE, USER, Cluster


@contextmanager
def temporary_postgres():
    """Yield the DATABASE_URL of an empty cluster, and remove the cluster afterwards."""
    with temporary_cluster(durable=False) as cluster:
        yield url_of(cluster)


@contextmanager
def temporary_cluster(*, durable):
    # Not TMPDIR: the socket's path must be short, and under root another user must reach it.
    with tempfile.TemporaryDirectory(prefix="recollect-test-", dir="/tmp") as name:
        parent = Path(name)
        parent.chmod(0o711)
        cluster = Cluster(parent / "postgres", parent / "socket", durable=durable)
        try:
            cluster.start()
            yield cluster
        finally:
            cluster.stop()


def url_of(cluster):
    return f"postgresql://{USER}@{quote(str(cluster.socket_folder), safe='')}/{DATABASE}"
