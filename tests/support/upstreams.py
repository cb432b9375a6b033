"""The test's side of `mcp_server.py`, and of a runner's process."""

import json
import socket
import subprocess
import sys
from pathlib import Path

from config.launcher.processes import wait_until
from tests.support.server import PATIENCE_SECONDS, RECOLLECT, free_port

PROGRAM = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class HttpProcess:
    def __init__(self):
        self.port, self.process = free_port(), None

    def ensure_running(self):
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen([*PROGRAM, "http", str(self.port)], env={})
            assert wait_until(lambda: is_listening(self.port), PATIENCE_SECONDS)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


class Upstream:
    def __init__(self, folder, port=None):
        self.folder = folder
        folder.mkdir()
        self.url, self.command = (
            f"http://127.0.0.1:{port}{folder}",
            [*PROGRAM, "stdio", str(folder)],
        )

    def set(self, **settings):
        (draft := self.folder / "draft").write_text(json.dumps(settings))
        draft.replace(self.folder / "settings.json")

    def go(self):
        (self.folder / "go").touch()

    def was_cancelled(self):
        return (self.folder / "cancelled").exists()

    def calls(self):
        path = self.folder / "calls"
        return [line.strip() for line in path.read_text().splitlines()] if path.exists() else []

    def seen(self):
        """The headers or variables that `whoami` was given."""
        return json.loads((self.folder / "seen").read_text())


class RunnerProcess:
    def __init__(self, machine, *options):
        self.machine, self.options, self.process = machine, options, None
        self.log = machine.home / "runner.log"

    def start(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [RECOLLECT, "runner", *self.options],
                env=self.machine.env,
                cwd=self.machine.home,
                stdout=log,
                stderr=log,
            )
        wait_until(
            lambda: "Serving" in self.log.read_text() or self.process.poll(), PATIENCE_SECONDS
        )
        assert "Serving" in self.log.read_text(), self.log.read_text()
        return self

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait()


def open_up(brain, name="demo", user="owner", **connection):
    """Connect a server, approve its tools and let the user call them."""
    added = brain.call("connection.create", name=name, **connection)
    assert added["problem"] is None
    brain.call("connection.approve", name=name)
    brain.call("group.grant", group=name, user=user, right="use")
    return added


def call(brain, tool, text=None, connection="demo", **more):
    arguments = {} if text is None else {"text": text}
    return brain.call("mcp.call", connection=connection, tool=tool, arguments=arguments, **more)


def text_of(answer):
    return answer["result"]["content"][0]["text"]
