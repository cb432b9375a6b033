import socket
from contextlib import closing
from uuid import uuid4

import pytest

from recollect_client.client import Client
from tests.plugin.browser import Browser, connect
from tests.plugin.gateway import Gateway
from tests.plugin.machine import Machine
from tests.plugin.session import Session

BRAINS_AT_A_TIME = 32


@pytest.fixture
def machine(tmp_path):
    with closing(Machine(tmp_path / "home")) as machine:
        yield machine


@pytest.fixture
def clone(machine):
    return machine.repository()


@pytest.fixture
def session(clone):
    return Session(clone)


@pytest.fixture
def dead_url():
    """A port that is ours, and refuses connections."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def offline(machine, dead_url):
    """A configured machine whose server is down, so that events stay in the queue."""
    machine.configure(dead_url, "shop", "rcl_" + "t" * 43)
    return machine


@pytest.fixture(scope="session")
def unused_brains(server):
    def make():
        # In bulk, because each management command spends a second or two on starting Django.
        while True:
            slugs = [f"client-{uuid4().hex[:8]}" for _ in range(BRAINS_AT_A_TIME)]
            script = (
                "from django.core.management import call_command\n"
                f"for slug in {slugs}: call_command('issue_token', {server.owner_username!r}, "
                "slug, '--create', '--role', 'manager')"
            )
            tokens = [
                line
                for line in server.manage("shell", "-c", script).splitlines()
                if line.startswith("rcl_")
            ]
            yield from zip(slugs, tokens, strict=True)

    return make()


@pytest.fixture
def brain_and_token(unused_brains):
    return next(unused_brains)


@pytest.fixture
def brain(server, brain_and_token):
    """A client for an empty Brain."""
    return Client(server.url, *brain_and_token)


@pytest.fixture
def gateway(server):
    with Gateway(server.port) as gateway:
        yield gateway


@pytest.fixture
def online(machine, gateway, brain_and_token):
    """A machine that the environment points at `brain`, through `gateway`."""
    machine.configure(gateway.url, *brain_and_token)
    return machine


@pytest.fixture(scope="session")
def browser(server):
    return Browser(server.url, server.owner_username, server.owner_password)


@pytest.fixture
def paired(machine, clone, browser, brain, gateway):
    """A machine on which `recollect connect` has connected `clone` to `brain`."""
    code, output = connect(machine, clone, browser, brain.brain, url=gateway.url)
    assert code == 0, output
    gateway.requests.clear()
    return machine
