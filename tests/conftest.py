import gc
import signal
from contextlib import closing
from uuid import uuid4

import dj_database_url
import pytest
from django.conf import settings as django_settings
from django.db import connections
from hypothesis import settings as hypothesis_settings

from brains.models import Brain, Role
from config.settings_static import DEFAULT_EMBEDDING_MODEL
from memory.embeddings import embedding
from memory.search import vectors
from recollect_client.client import Client
from tests.plugin.browser import Browser
from tests.plugin.gateway import Gateway
from tests.plugin.machine import Machine
from tests.support.embeddings import EmbeddingEndpoint
from tests.support.people import Person
from tests.support.postgres import load_schema, temporary_postgres
from tests.support.server import RunningServer, prepare_database
from tests.support.transactions import watching_slow_work
from tests.support.upstreams import HttpProcess, Upstream

BRAINS_AT_A_TIME = 32

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
# For `pytest -k properties --hypothesis-profile thorough`, after changing what they cover.
hypothesis_settings.register_profile(
    "thorough", max_examples=5000, derandomize=False, deadline=None
)
hypothesis_settings.load_profile("seeded")


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    # As the web server does. Otherwise each full collection walks all that was imported.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def django_db_setup():
    with temporary_postgres() as url:
        load_schema(url)
        address = dj_database_url.parse(url)
        django_settings.DATABASES["default"].update(
            {key: address[key] for key in ("NAME", "USER", "HOST")}
        )
        yield
        connections.close_all()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """The real `recollect up`. Tests share it, so each makes a Brain of its own."""
    home = tmp_path_factory.mktemp("server") / "home"
    prepare_database(home)
    with RunningServer(home, env={"RECOLLECT_QUIET_SECONDS": "0"}) as running:
        yield running


@pytest.fixture(autouse=True)
def slow_work():
    """Fail any test in which a transaction waits for a conversion or an embedding endpoint."""
    with watching_slow_work() as watch:
        yield watch
    assert not watch.in_transaction, watch.in_transaction[0]


@pytest.fixture
def shop(db):
    return Brain.objects.create(slug="shop", name="Shop")


@pytest.fixture
def manager(shop):
    return Person("manager", shop, Role.MANAGER)


@pytest.fixture
def writer(shop):
    return Person("writer", shop, Role.WRITER)


@pytest.fixture
def teammate(shop):
    return Person("teammate", shop, Role.WRITER)


@pytest.fixture
def reader(shop):
    return Person("reader", shop, Role.READER)


@pytest.fixture
def outsider(db):
    return Person("outsider", Brain.objects.create(slug="other", name="Other"), Role.MANAGER)


@pytest.fixture
def superuser(outsider):
    """Holds no role in the shop Brain."""
    person = Person("superuser", outsider.brain, Role.READER)
    person.user.is_staff = person.user.is_superuser = True
    person.user.save()
    return person


@pytest.fixture
def whole_turns(monkeypatch):
    """One run of the embedding job does all the work, however busy the machine."""
    monkeypatch.setattr(vectors, "TURN_SECONDS", 300)


@pytest.fixture
def semantic(settings, pytestconfig, whole_turns):
    """Turn the real embedding model on. The first run downloads it."""
    settings.EMBEDDING_MODEL = DEFAULT_EMBEDDING_MODEL
    settings.MODELS_DIR = pytestconfig.rootpath / ".cache" / "models"
    assert embedding.current(wait=None), embedding.why_unavailable()


@pytest.fixture
def endpoint(settings, whole_turns):
    """Embed through an endpoint. Each test names its own model, so none inherits a back-off."""
    with EmbeddingEndpoint() as running:
        settings.EMBEDDING_URL, settings.EMBEDDING_KEY = running.url, "the-endpoint-key"
        settings.EMBEDDING_MODEL = f"model-{uuid4()}"
        settings.EMBEDDING_TIMEOUT_MS = 60_000
        yield running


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
def machine(tmp_path):
    with closing(Machine(tmp_path / "home")) as machine:
        yield machine


@pytest.fixture(scope="session")
def http_process():
    with closing(HttpProcess()) as process:
        yield process


@pytest.fixture
def upstream(http_process, tmp_path):
    """A real MCP server, at `url` or by `command`."""
    http_process.ensure_running()
    return Upstream(tmp_path / "upstream", http_process.port)
