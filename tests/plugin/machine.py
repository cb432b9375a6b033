"""A developer's machine: a fresh HOME, an empty environment and the real `recollect` command."""

import json
import os
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.server import PATIENCE_SECONDS, RECOLLECT

SHOP_REMOTE = "git@git.example:acme/shop.git"


def eventually(check):
    """Return the first true result of `check`."""
    deadline = time.monotonic() + PATIENCE_SECONDS / 4
    while not (result := check()):
        assert time.monotonic() < deadline, "The expected state never came."
        time.sleep(0.02)
    return result


def snapshot(folder):
    """Each file's bytes and each folder's name, apart from git's own."""
    paths = (path for path in folder.rglob("*") if ".git" not in path.parts)
    return {path: path.read_bytes() if path.is_file() else None for path in paths}


class Machine:
    """`launcher` goes before each command, for one that must run in a sandbox."""

    def __init__(self, home, launcher=()):
        self.home = Path(home).resolve()
        self.home.mkdir(parents=True, exist_ok=True)
        self.launcher = list(launcher)
        self.client_folder = self.home / "recollect data" / "client"
        self.env = {
            "PATH": os.defpath,
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "RECOLLECT_HOME": str(self.client_folder.parent),
            # On macOS a fresh HOME alone does not keep a test out of the real keychain.
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
        }

    def configure(self, url, brain, token):
        self.env |= {"RECOLLECT_URL": url, "RECOLLECT_BRAIN": brain, "RECOLLECT_TOKEN": token}

    def run(self, *command, cwd=None, stdin=""):
        return subprocess.run(
            [*self.launcher, *command],
            env=self.env,
            cwd=cwd or self.home,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def recollect(self, *arguments, **options):
        return self.run(RECOLLECT, *arguments, **options)

    @contextmanager
    def running(self, *arguments, cwd=None):
        """Run `recollect` beside the test, with pipes to talk to it."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [*self.launcher, RECOLLECT, *arguments]
        with subprocess.Popen(
            command, env=self.env, cwd=cwd or self.home, text=True, **pipes
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def hook(self, payload, host="claude-code"):
        """Return the hook's answer, having checked that it did not disturb the host."""
        result = self.recollect("hook", host, stdin=json.dumps(payload))
        assert (result.returncode, result.stderr) == (0, "")
        return json.loads(result.stdout or "{}")

    def flush(self):
        result = self.recollect("flush")
        assert result.returncode == 0, result.stderr
        return result

    def git(self, folder, *arguments):
        identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
        result = self.run("git", *identity, *arguments, cwd=folder)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def repository(self, name="shop", remote=SHOP_REMOTE):
        folder = self.home / name
        folder.mkdir(parents=True)
        self.git(folder, "init", "--initial-branch", "main")
        self.git(folder, "commit", "--allow-empty", "--message", f"Begin {folder}")
        if remote:
            self.git(folder, "remote", "add", "origin", remote)
        return folder

    def queued(self, column="event"):
        """The queue's events, or with `column="session"` their sessions, oldest first."""
        path = self.client_folder / "queue.sqlite3"
        if not path.exists():
            return []
        with closing(sqlite3.connect(path, timeout=PATIENCE_SECONDS)) as database:
            rows = database.execute(f"SELECT {column} FROM events ORDER BY position")
            return [json.loads(value) for (value,) in rows]

    def task_of(self, session):
        """The id of the task that the server gave this session's hooks."""
        paths = self.client_folder.glob("sessions/*.json")
        states = [json.loads(path.read_text()) for path in paths]
        return next(state["task"] for state in states if state["id"] == session.id)

    def stored_bytes(self):
        """Everything that the client has written, deleted database pages included."""
        self.settle()
        files = [path for path in self.client_folder.rglob("*") if path.is_file()]
        return b"".join(path.read_bytes() for path in files)

    def uploaders(self):
        """The detached processes of this machine, which all work in its client folder."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd() == str(self.client_folder):
                    found.append(process)
        return found

    def settle(self):
        eventually(lambda: not self.uploaders())

    def close(self):
        for uploader in self.uploaders():
            with suppress(psutil.NoSuchProcess):
                uploader.kill()
