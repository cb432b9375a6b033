"""`kill -9` of each process, while the database holds a write just before or after its commit."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import psutil
import pytest

from config.launcher.postgres import embedded_cluster
from recollect_client.client import RecollectError
from tests.e2e.faults import Database, Ledger, eventually, kill, kill_family, statement
from tests.plugin.machine import Machine
from tests.support.postgres import temporary_cluster, url_of
from tests.support.server import PATIENCE_SECONDS, RunningServer, RunningWeb, RunningWorker
from tests.support.sessions import HostSession, prompt, reply

STAGES = ["before_commit", "after_commit"]
SETTINGS = {"RECOLLECT_SECRET_KEY": "a key for tests " * 4}


def child_of(server, role):
    children = psutil.Process(server.process.pid).children()
    return next(child for child in children if role in child.cmdline())


class Apart:
    """`recollect web` and `recollect worker`. Each outlives the other, and the database."""

    def __init__(self, folder, stack):
        self.cluster = stack.enter_context(temporary_cluster(durable=True))
        env = SETTINGS | {"DATABASE_URL": url_of(self.cluster)}
        self.web = stack.enter_context(RunningWeb(folder / "web", env=env))
        self.worker = stack.enter_context(RunningWorker(folder / "worker", env=env))

    def kill_and_restart(self, victim):
        if victim == "database":
            kill_family(self.cluster.postmaster().pid)
            assert self.web.health()["status"] != "ok"
            self.cluster.start()
            eventually(lambda: self.web.health()["status"] == "ok")
        else:
            server = getattr(self, victim)
            kill_family(server.process.pid)
            server.process.wait()
            server.start()


class Together:
    """`recollect up`, which stops and says why once one of its parts has died."""

    def __init__(self, folder, stack):
        self.web = self.worker = stack.enter_context(RunningServer(folder / "home"))
        self.cluster = embedded_cluster(self.web.home.resolve())

    def kill_and_restart(self, victim):
        kill(self.cluster.postmaster() if victim == "database" else child_of(self.web, victim))
        assert self.web.process.wait(PATIENCE_SECONDS) == 1
        assert "start it again" in self.web.output
        self.web.start()


@contextmanager
def installation(kind, folder):
    with ExitStack() as stack:
        site = kind(folder, stack)
        site.database = Database(url_of(site.cluster))
        site.database.prepare()
        machine = stack.enter_context(closing(Machine(folder / "laptop")))
        token = site.web.issue_token(site.web.owner_username, "shop")
        site.ledger = Ledger(machine, site.database, site.web.url, "shop", token)
        site.ledger.say()
        site.ledger.write(statement())
        site.ledger.check(site.web)
        yield site


@pytest.fixture(scope="module")
def apart(tmp_path_factory):
    with installation(Apart, tmp_path_factory.mktemp("apart")) as site:
        yield site


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    with installation(Together, tmp_path_factory.mktemp("together")) as site:
        yield site


def interrupt_requests(site, victim, stage):
    ledger, text = site.ledger, statement()
    with ThreadPoolExecutor() as pool, getattr(site.database, stage)("memory_passage"):
        request = pool.submit(ledger.write, text)
        site.database.await_writers(1)
        ledger.say()
        site.database.await_writers(2)
        site.kill_and_restart(victim)
        assert isinstance(request.exception(), RecollectError)
        assert ledger.passages[-2] in [event["text"] for event in ledger.machine.queued()]
    # Neither writer can know which of these it is, so both send again.
    eventually(lambda: (text in ledger.stored("passages")) == (stage == "after_commit"))
    ledger.write(text)
    ledger.check(site.web)


def interrupt_learning(site, stage, interrupt):
    with getattr(site.database, stage)("memory_claim"):
        site.ledger.say()
        site.ledger.machine.flush()
        site.database.await_writers(1)
        interrupt()
    site.ledger.check(site.web)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("victim", ["web", "database"])
def test_a_kill_during_requests(apart, victim, stage):
    interrupt_requests(apart, victim, stage)


@pytest.mark.parametrize(
    ("victim", "stage"), [*(("worker", stage) for stage in STAGES), ("database", "before_commit")]
)
def test_a_kill_during_learning(apart, victim, stage):
    interrupt_learning(apart, stage, lambda: apart.kill_and_restart(victim))


def test_a_job_that_hangs_holds_up_no_upload_of_its_session(apart):
    session, claims = HostSession(apart.ledger.client.call), [statement(), statement()]
    prompts = [f"Remember: {claim}" for claim in claims]
    with apart.database.before_commit("memory_claim"):
        for text in prompts:
            session.post(prompt(text), reply(""))
            apart.database.await_writers(1)
    apart.ledger.passages += prompts
    apart.ledger.claims += claims
    apart.ledger.check(apart.web)


def test_a_worker_gets_over_the_loss_of_its_forks(apart):
    """As when the system runs out of memory. One of them is at work, and the others wait."""
    family = psutil.Process(apart.worker.process.pid).children(recursive=True)
    forks = [process for process in family if not process.children()]

    interrupt_learning(apart, "before_commit", lambda: kill(*forks))


@pytest.mark.parametrize(("victim", "stage"), [("web", STAGES[0]), ("database", STAGES[1])])
def test_a_kill_under_up_during_requests(together, victim, stage):
    interrupt_requests(together, victim, stage)


def test_a_kill_under_up_during_learning(together):
    interrupt_learning(together, "before_commit", lambda: together.kill_and_restart("worker"))
