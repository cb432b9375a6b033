"""KESTREL stands for whatever people and agents send. It must reach no log and no metric."""

import json
import re
from urllib.parse import urlsplit

import pytest
from prometheus_client.parser import text_string_to_metric_families

from config.launcher.postgres import embedded_cluster
from config.launcher.processes import wait_until
from recollect_client import __version__
from tests.support.server import PATIENCE_SECONDS
from tests.support.sessions import HostSession, prompt, reply
from tests.support.web import fetch, logged

API = "/api/brains/kestrel-shop"
SCRAPER = {"Authorization": "Bearer the-metrics-token", "Host": "web:8787"}
PREPARE = """
from django.db import connection
from brains import access, operations
from brains.core import actors, operation
actor = access.actor_for_user(User.objects.get(), "kestrel-shop", actors.Surface.PORTAL)
print(operation.invoke(operations.CREATE_INVITATION, actor, {"role": "reader"}).link)
# PostgreSQL then quotes the row in its error, as it would for a real fault.
connection.cursor().execute(
    "ALTER TABLE memory_claim ADD CONSTRAINT broken CHECK (text NOT LIKE '%doomed%')"
)"""


@pytest.fixture(scope="module")
def traffic(watched):
    """Sends requests that succeed, are refused and fail, and returns the secrets among them."""

    def call(path, body=None, request_id="", **more):
        headers = {
            "Authorization": f"Bearer {watched.token}",
            "Accept": "application/json, text/event-stream",
            "Content-Type": "application/json",
            "X-Forwarded-Proto": "https",
            "X-Request-ID": request_id,
            "User-Agent": "KESTREL",
        }
        return fetch(watched, path, body, headers | more)

    def tool(name, request_id, **arguments):
        message = {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        return call(f"{API}/mcp/agent", {"jsonrpc": "2.0", "id": 1, **message}, request_id)

    def capture(operation, **body):
        assert call(f"{API}/plugin/capture", body, "doomed-job").status == 200

    link = watched.manage("shell", "-c", PREPARE).split()[-1]
    start = {"device_name": "KESTREL", "kind": "agent"}
    pairing = json.loads(call("/api/pairing/start", start).text)
    doomed = {"text": "KESTREL is doomed to fail."}
    statuses = [
        call(f"{API}/memory/recall?query=KESTREL", None, "recall").status,
        call(f"{API}/memory/recall", {"query": "KESTREL", "limit": "KESTREL"}).status,
        call(f"{API}/memory/recall", '{"KESTREL', Authorization="Bearer KESTREL").status,
        call(f"{API}/KESTREL/KESTREL", {}).status,
        call(f"{API}/memory/contribute", doomed, "doomed-rest").status,
        call(urlsplit(link).path, None, "invitation").status,
        call(f"/pair/?code={pairing['user_code']}").status,
        call("/brains/KESTREL/wiki/pages/KESTREL/").status,
        call("/KESTREL", **{"X-Forwarded-For": "KESTREL"}).status,
        call("/static/KESTREL.css").status,
        call("/accounts/login/", "password=KESTREL", Origin="https://KESTREL.example").status,
        call("/", Host="KESTREL.example").status,
        call(f"{API}/mcp/agent", {"jsonrpc": "2.0", "method": "KESTREL", "params": 7}).status,
        tool("memory.recall", "tool", query="KESTREL").status,
        tool("KESTREL", "").status,
    ]
    assert statuses == [200, 400, 401, 404, 500, 200, 302, 302, 404, 404, 403, 400, 400, 200, 200]
    tool("memory.contribute", "doomed-tool", **doomed)
    HostSession(capture).post(prompt("Remember: we use KESTREL for doomed builds."), reply())
    assert wait_until(lambda: len(logged(watched, "--request", "doomed-job")) > 1, PATIENCE_SECONDS)
    assert wait_until(lambda: scrape(watched)["recollect_failed_jobs",], PATIENCE_SECONDS)
    secret = urlsplit(link).path.split("/")[-2]
    return [watched.token, secret, pairing["user_code"], pairing["device_code"]]


def scrape(server):
    families = text_string_to_metric_families(fetch(server, "/metrics", headers=SCRAPER).text)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in families
        for sample in family.samples
    }


def test_no_log_holds_a_secret_or_what_was_sent(watched, traffic):
    logs = [
        watched.log_path,
        watched.home / "logs/server.jsonl",
        embedded_cluster(watched.home).log,
    ]
    stored = "from django_q.models import Task; print([t.result for t in Task.objects.all()])"
    places = {log.name: log.read_text() for log in logs}
    places |= {"metrics": str(scrape(watched)), "jobs": watched.manage("shell", "-c", stored)}
    hidden = ["kestrel", "the-metrics-token", watched.owner_password, *traffic]
    found = [
        (name, word) for name in places for word in hidden if word.lower() in places[name].lower()
    ]
    assert found == []


@pytest.mark.parametrize(
    ("request_id", "route", "operation"),
    [
        ("recall", "/api/brains/<slug:slug>/<slug:family>/<slug:verb>", "memory.recall"),
        ("tool", "/api/brains/<slug:slug>/mcp/agent", "memory.recall"),
        ("invitation", "/accounts/join/<slug:secret>/", None),
    ],
)
def test_a_request_has_one_line(watched, traffic, request_id, route, operation):
    (entry,) = logged(watched, "--request", request_id)
    assert (entry["route"], entry["operation"], entry["status"]) == (route, operation, 200)
    assert (entry["process"], entry["client"]) == ("web", "127.0.0.1")
    assert entry["duration_ms"] > 0


@pytest.mark.parametrize("request_id", ["doomed-rest", "doomed-tool", "doomed-job"])
def test_a_failure_says_what_and_where_under_its_requests_id(watched, traffic, request_id):
    text = watched.run("logs", "--request", request_id, "--level", "error").stdout
    assert "django.db.utils.IntegrityError" in text
    assert "caused by psycopg.errors.CheckViolation: 23514 broken" in text
    assert re.search(r"memory\.claims\.\w+:\d+ in \w+", text)


def test_the_terminal_shows_problems_only(watched, traffic):
    assert "memory.tasks.learn_session failed" in watched.output
    assert "memory.recall 200" not in watched.output
    assert '{"time"' not in watched.output


@pytest.mark.parametrize("given", ["", "two words", "x" * 129, 'a"b', "é"])
def test_an_id_that_is_not_sane_is_replaced(watched, given):
    response = fetch(watched, "/healthz", headers={"X-Request-ID": given})
    assert re.fullmatch("[0-9a-f]{16}", response.headers["X-Request-ID"])


def test_a_sane_id_comes_back(watched):
    response = fetch(watched, "/nowhere", headers={"X-Request-ID": "edge-1:a.b_c"})
    assert response.headers["X-Request-ID"] == "edge-1:a.b_c"


def test_metrics_count_requests_and_jobs(watched, traffic):
    samples = scrape(watched)
    assert samples["recollect_requests_total", "memory.recall", "200"] == 2
    assert samples["recollect_requests_total", "memory.contribute", "500"] == 1
    assert samples["recollect_request_duration_seconds_count", "memory.recall"] == 4
    assert samples["recollect_pending_jobs",] == 1
    assert samples["recollect_database_up",] == 1
    assert samples["recollect_semantic_ready",] == 0
    assert samples["recollect_last_job_timestamp_seconds",] > 0
    assert samples["recollect_build_info", __version__] == 1


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer é", "Basic the-metrics-token"])
def test_metrics_need_their_token(watched, header):
    assert fetch(watched, "/metrics", headers={"Authorization": header}).status == 401


def test_a_users_token_is_not_the_metrics_token(watched):
    headers = {"Authorization": f"Bearer {watched.token}"}
    assert fetch(watched, "/metrics", headers=headers).status == 401


def test_metrics_are_off_without_a_token(client):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404


def test_status_reports_the_server_with_no_folder_connected(watched, traffic):
    result = watched.run("status")
    assert result.returncode == 0
    assert "The server is running at https://brain.example" in result.stdout
    assert "recollect connect" in result.stdout
    server = json.loads(watched.run("status", "--json").stdout)["server"]
    assert (server["version"], server["pending_jobs"], server["model"]) == (__version__, 1, "off")
    assert server["database"] == f"embedded, in {embedded_cluster(watched.home).folder}"
    assert watched.run("worker", "--check").returncode == 0
