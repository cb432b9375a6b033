"""A real PostgreSQL with pgvector, for the length of a `with` block."""

import hashlib
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from config.launcher.cluster import DATABASE, USER, Cluster, installed_programs
from recollect_client._shared.files import file_lock

ROOT = Path(__file__).parents[2]
# All that decides what a freshly migrated database holds.
_SCHEMA_FILES = (
    "*/migrations/*.py",
    "config/*/migrations/*.py",
    "config/settings_static.py",
    "requirements/base.txt",
)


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


def load_schema(url):
    """Bring an empty database to where the migrations would, in a tenth of their time."""
    _run("psql", "--quiet", "--set=ON_ERROR_STOP=1", f"--file={_schema_dump()}", url)


def _schema_dump():
    """Return a dump of a migrated database, which is made once for each set of migrations."""
    paths = sorted(path for pattern in _SCHEMA_FILES for path in ROOT.glob(pattern))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
    dump = ROOT / ".cache" / "schemas" / f"{digest[:16]}.sql"
    dump.parent.mkdir(parents=True, exist_ok=True)
    with file_lock(dump.with_suffix(".lock")):
        if not dump.exists():
            with temporary_postgres() as url, tempfile.TemporaryDirectory() as home:
                env = {"DATABASE_URL": url, "HOME": home, "RECOLLECT_HOME": home}
                migrate = [sys.executable, ROOT / "manage.py", "migrate", "--verbosity=0"]
                subprocess.run(migrate, env=env, check=True)
                _run("pg_dump", f"--file={dump}.part", url)
            Path(f"{dump}.part").rename(dump)
    return dump


def _run(program, *arguments):
    command = [installed_programs() / program, *arguments]
    subprocess.run(command, env={}, stdout=subprocess.DEVNULL, check=True)
