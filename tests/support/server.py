"""The real `recollect up`, in a data folder of its own, for the length of a `with` block."""

import json
import os
import shutil
import socket
import subprocess
import sysconfig
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from config.launcher.postgres import embedded_cluster, embedded_database
from config.launcher.processes import wait_until
from config.launcher.state import running
from tests.support.postgres import load_schema, url_of

RECOLLECT = Path(sysconfig.get_path("scripts")) / "recollect"
PATIENCE_SECONDS = 120


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def prepare_database(home):
    """Give a new data folder a migrated database, which spares its first start that work."""
    home.mkdir(mode=0o700, parents=True)
    with embedded_database(home.resolve()):
        load_schema(url_of(embedded_cluster(home.resolve())))


def remove_database(home):
    """As root the database may live outside the data folder, where pytest would never clear it."""
    pointer = home / "database.json"
    if pointer.exists():
        cluster = embedded_cluster(home.resolve())
        cluster.stop()
        shutil.rmtree(cluster.folder, ignore_errors=True)
        pointer.unlink()


class RunningServer:
    """`home` is its RECOLLECT_HOME. In `env`, a value of None unsets that variable."""

    command = "up"

    def __init__(self, home, port=None, env=None, keeps_data=False):
        self._keeps_data = keeps_data
        self.home = Path(home)
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._scratch = Path(tempfile.mkdtemp(prefix="recollect-server-"))
        # Beside the data folder, so that it outlasts the server when a test fails.
        self.log_path = self.home.with_name(f"{self.home.name}.log")
        variables = {
            "PATH": os.pathsep.join([str(RECOLLECT.parent), os.defpath]),
            "HOME": str(self._scratch),
            "LANG": "C.UTF-8",
            "RECOLLECT_HOME": str(self.home),
            "RECOLLECT_PORT": str(self.port),
            "RECOLLECT_OWNER_USERNAME": "owner",
            "RECOLLECT_OWNER_PASSWORD": "a password for tests",
            "RECOLLECT_EMBEDDING_MODEL": "off",
            "RECOLLECT_WEB_PROCESSES": "1",
            "RECOLLECT_JOB_WORKERS": "2",
            **(env or {}),
        }
        self.env = {name: str(value) for name, value in variables.items() if value is not None}
        self.owner_username = self.env.get("RECOLLECT_OWNER_USERNAME")
        self.owner_password = self.env.get("RECOLLECT_OWNER_PASSWORD")

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception):
        self.close()

    @property
    def output(self):
        """What the latest `recollect up` has printed."""
        return self.log_path.read_text(errors="replace")

    def launch(self):
        """Run `recollect up` without waiting for it."""
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [RECOLLECT, self.command],
                env=self.env,
                cwd=self._scratch,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def is_ready(self):
        return "Press Ctrl-C" in self.output

    def start(self):
        self.launch()
        self.wait_until_ready()

    def wait_until_ready(self):
        wait_until(lambda: self.is_ready() or self.process.poll() is not None, PATIENCE_SECONDS)
        assert self.is_ready(), f"The server did not start:\n{self.output}"

    def stop(self):
        """Stop the server but keep its data, so that `start` can bring it back."""
        self.process.terminate()
        return self.process.wait(PATIENCE_SECONDS)

    def close(self):
        """End every process, however it was started, and remove the database."""
        if self.process:
            self.stop()
        if (self.home / "server.json").exists():
            self.run("stop")
        if not self._keeps_data:
            remove_database(self.home)
        shutil.rmtree(self._scratch)

    def run(self, *arguments, **variables):
        """Run `recollect` in the server's environment, and return the finished process."""
        return subprocess.run(
            [RECOLLECT, *arguments],
            env={**self.env, **variables},
            cwd=self._scratch,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def manage(self, *arguments):
        result = self.run("manage", *arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def issue_token(self, user, brain, *, role=None, agent=False):
        options = [*(["--role", role] if role else []), *(["--agent"] if agent else [])]
        return self.manage("issue_token", user, brain, "--create", *options).splitlines()[-1]

    def health(self):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)) as server:
            server.request("GET", "/healthz")
            return json.load(server.getresponse())

    def wait_until_idle(self, seconds=PATIENCE_SECONDS):
        is_idle = wait_until(lambda: self.health()["pending_jobs"] == 0, seconds)
        assert is_idle, f"Jobs are still pending: {self.health()}\n{self.output}"


class RunningWeb(RunningServer):
    """`recollect web`. Give it DATABASE_URL and RECOLLECT_SECRET_KEY in `env`."""

    command = "web"

    def is_ready(self):
        return bool(running(self.home, self.command))


class RunningWorker(RunningWeb):
    """`recollect worker`, likewise."""

    command = "worker"
