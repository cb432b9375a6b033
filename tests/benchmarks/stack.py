"""The real server with its default settings, reached over HTTP."""

import json
import os
import tempfile
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from config.launcher.processes import wait_until
from tests.support.server import RunningServer


@contextmanager
def running_stack(kept_home=None, **variables):
    """With `kept_home`, its data stays for the next run."""
    # The model's download needs this machine's certificates and hub settings.
    network = {
        k: v for k, v in os.environ.items() if k.startswith(("HF_", "SSL_")) or "PROXY" in k.upper()
    }
    defaults = ("RECOLLECT_EMBEDDING_MODEL", "RECOLLECT_WEB_PROCESSES", "RECOLLECT_JOB_WORKERS")
    env = {**network, **dict.fromkeys(defaults), **variables}
    with (
        tempfile.TemporaryDirectory() as folder,
        RunningServer(
            kept_home or Path(folder, "home"), env=env, keeps_data=bool(kept_home)
        ) as server,
    ):
        if not env["RECOLLECT_EMBEDDING_MODEL"]:
            wait_for_model(server)
        yield server


def wait_for_model(server):
    assert wait_until(lambda: server.health()["semantic"], 300), server.output


class Brain:
    """A new Brain, called over one kept-alive connection."""

    def __init__(self, server, slug, user="benchmark", *, agent=False):
        self.slug = slug
        self.token = server.issue_token(user, slug, role="writer" if agent else None, agent=agent)
        self.connection = HTTPConnection("127.0.0.1", server.port, timeout=600)

    def __call__(self, operation, /, **arguments):
        try:
            return self._post(operation, arguments)
        except ConnectionError:  # The server closes a connection that has been idle.
            self.connection.close()
            return self._post(operation, arguments)

    def _post(self, operation, arguments):
        path = f"/api/brains/{self.slug}/{operation.replace('.', '/')}"
        headers = {"Authorization": f"Bearer {self.token}"}
        self.connection.request("POST", path, json.dumps(arguments).encode(), headers)
        response = self.connection.getresponse()
        answer = response.read()
        assert response.status == 200, answer
        return json.loads(answer)


def filled_brain(server, collection):
    brain = Brain(server, collection.name)
    for source in collection.sources:
        brain("source.import", **source)
    server.wait_until_idle(1800)
    return brain
