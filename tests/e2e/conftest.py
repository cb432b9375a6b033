from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from recollect_client.client import Client
from tests.e2e.chromium import open_browser, sign_in
from tests.e2e.developer import Developer
from tests.e2e.hosts import CLAUDE_CODE
from tests.e2e.network import LoopbackNetwork
from tests.e2e.scripted_model import ScriptedModel
from tests.plugin.browser import Browser
from tests.plugin.machine import Machine

PASSWORD = "a teammate's password"


@pytest.fixture(scope="session")
def browsers(server):
    script = (
        "from django.contrib.auth.models import User\n"
        f"for name in ('alice', 'bob'): User.objects.create_user(name, password={PASSWORD!r})"
    )
    server.manage("shell", "-c", script)
    return {name: Browser(server.url, name, PASSWORD) for name in ("alice", "bob")}


@pytest.fixture
def visit(server):
    with open_browser(server.url) as visit:
        yield visit


@pytest.fixture
def page(server, visit):
    """Signed in as the owner."""
    sign_in(page := visit("/"), server.owner_username, server.owner_password)
    return page


@pytest.fixture
def team(server):
    """A manager's client for an empty Brain."""
    slug = f"shop-{uuid4().hex[:8]}"
    return Client(server.url, slug, server.issue_token(server.owner_username, slug))


@pytest.fixture
def network(server):
    with closing(LoopbackNetwork()) as network:
        network.admit(server.port)
        yield network


@pytest.fixture
def new_developer(network, browsers, team, tmp_path):
    with ExitStack() as stack:

        def new_developer(name, host=CLAUDE_CODE, *, connected=True):
            team.call("member.grant", user=name, role="writer")
            model = ScriptedModel(network.listen())
            stack.callback(model.shutdown)
            machine = Machine(tmp_path / f"{name}'s home", network.launcher)
            stack.callback(machine.close)
            developer = Developer(machine, host, model, browsers[name], team)
            if connected:
                developer.connect()
            return developer

        yield new_developer
