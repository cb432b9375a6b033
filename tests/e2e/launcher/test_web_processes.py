"""`recollect up` with two web processes, which callers and operators see as one server."""

import json
import threading
from contextlib import contextmanager

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from config.launcher.processes import is_alive
from tests.e2e.faults import eventually, kill
from tests.support.embeddings import EmbeddingEndpoint
from tests.support.server import PATIENCE_SECONDS, RunningServer, prepare_database
from tests.support.web import fetch, logged

RATE_LIMIT = 3


@pytest.fixture(scope="module")
def endpoint():
    with EmbeddingEndpoint() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def server(tmp_path_factory, endpoint):
    home = tmp_path_factory.mktemp("processes") / "home"
    prepare_database(home)
    env = {
        "RECOLLECT_WEB_PROCESSES": 2,
        "RECOLLECT_JOB_WORKERS": 1,
        "RECOLLECT_METRICS_TOKEN": "scraper",
        "RECOLLECT_RATE_LIMIT": RATE_LIMIT,
        "RECOLLECT_EMBEDDING_URL": endpoint.url,
        "RECOLLECT_EMBEDDING_MODEL": "any",
    }
    with RunningServer(home, env=env) as server:
        eventually(lambda: server.health()["semantic"])
        yield server


def forks_of(server, role):
    children = psutil.Process(server.process.pid).children()
    (leader,) = [child for child in children if role in child.cmdline()]
    return [fork for fork in leader.children(recursive=True) if is_alive(fork)]


@contextmanager
def answered_by(server, process):
    """Suspend the other web process, since callers cannot choose."""
    (other,) = set(forks_of(server, "web")) - {process}
    other.suspend()
    try:
        eventually(lambda: other.status() == psutil.STATUS_STOPPED)
        yield
    finally:
        other.resume()


def scrape(server):
    text = fetch(server, "/metrics", headers={"Authorization": "Bearer scraper"}).text
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    return {(sample.name, *sample.labels.values()): sample.value for sample in samples}


def test_both_serve_and_either_counts_for_both(server):
    forks = forks_of(server, "web")
    for fork in forks:
        with answered_by(server, fork):
            assert fetch(server, "/api/nowhere", headers={"X-Request-ID": "both"}).status == 404
            scrape(server)  # A request is counted and logged just after its answer.

    (name,) = {entry["route"] for entry in logged(server, "--request", "both")}
    assert [entry["pid"] for entry in logged(server, "--request", "both")] == [f.pid for f in forks]
    for fork in forks:
        with answered_by(server, fork):
            samples = scrape(server)
        assert samples["recollect_requests_total", name, "404"] == 2
        assert samples["recollect_request_duration_seconds_count", name] == 2
        assert samples["process_resident_memory_bytes",] > fork.memory_info().rss


def test_a_dead_one_is_replaced_and_no_count_goes_back(server, endpoint):
    victim, survivor = forks_of(server, "web")
    before, may_load = scrape(server), threading.Event()
    endpoint.before = lambda texts: may_load.wait(PATIENCE_SECONDS) and None

    kill(victim)
    eventually(lambda: len(forks_of(server, "web")) == 2)
    eventually(lambda: not server.health()["semantic"])
    with answered_by(server, survivor):
        assert server.health()["semantic"] is False  # It has the model, but the new one has not.
    may_load.set()
    eventually(lambda: server.health()["semantic"])

    (replacement,) = set(forks_of(server, "web")) - {survivor}
    with answered_by(server, replacement):
        after = scrape(server)
    counters = [key for key in before if key[0].endswith(("_total", "_count", "_sum", "_bucket"))]
    assert ("process_cpu_seconds_total",) in counters
    assert [key for key in counters if after[key] < before[key]] == []
    assert "A web process was killed by signal 9, and is replaced." in server.output
    assert json.loads(server.run("status", "--json").stdout)["server"]["state"] == "running"


def test_a_tokens_limit_holds_across_them(server):
    headers = {"Authorization": f"Bearer {server.issue_token('owner', 'shop')}"}
    statuses = []
    for fork in forks_of(server, "web"):
        with answered_by(server, fork):
            for _ in range(RATE_LIMIT):
                statuses.append(fetch(server, "/api/brains/shop/memory/list", None, headers).status)
    assert (statuses[:RATE_LIMIT], statuses[-1]) == ([200] * RATE_LIMIT, 429)


def test_the_number_of_job_workers_is_the_settings(server):
    # Beside them, django-q2 has a sentinel, a monitor and a pusher.
    eventually(lambda: len(forks_of(server, "worker")) == 1 + 3)


def test_stop_ends_them_all(server):
    family = psutil.Process(server.process.pid).children(recursive=True)
    assert server.run("stop").returncode == 0
    assert server.process.wait(PATIENCE_SECONDS) == 0
    assert not any(map(is_alive, family))
    assert server.output.count("is replaced") == 1
