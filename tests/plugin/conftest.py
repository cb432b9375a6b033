import socket

import pytest

from tests.plugin.browser import connect
from tests.plugin.session import Session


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


@pytest.fixture
def paired(machine, clone, browser, brain, gateway):
    """A machine on which `recollect connect` has connected `clone` to `brain`."""
    code, output = connect(machine, clone, browser, brain.brain, url=gateway.url)
    assert code == 0, output
    gateway.requests.clear()
    return machine
