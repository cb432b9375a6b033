"""Two web servers and two workers, each with a data folder of its own, on one PostgreSQL."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import dj_database_url
import psutil
import psycopg
import pytest

from config.launcher.cluster import Cluster
from config.launcher.processes import is_alive, wait_until
from recollect_client.client import Client
from tests.plugin.browser import Browser
from tests.support.embeddings import EmbeddingEndpoint
from tests.support.postgres import temporary_postgres
from tests.support.provider import ScriptedProvider
from tests.support.server import PATIENCE_SECONDS, RunningWeb, RunningWorker
from tests.support.sessions import HostSession, prompt, reply
from tests.support.upstreams import call, open_up
from tests.support.web import fetch

PARTS = ["billing", "search", "exports", "invoices", "refunds", "shipping", "reviews", "coupons"]
NOTES = [f"Note {number:03}" for number in range(200)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """All four start at once on an empty database, so they race to migrate and make the owner."""
    folder = tmp_path_factory.mktemp("site")
    with temporary_postgres() as url, EmbeddingEndpoint() as endpoint, ExitStack() as stack:
        (folder / "url").write_text(f"{url}\n")
        (folder / "key").write_text("the key that all four machines share\n")
        env = {
            "DATABASE_URL_FILE": folder / "url",
            "RECOLLECT_SECRET_KEY_FILE": folder / "key",
            "RECOLLECT_OWNER_PASSWORD": None,
            "RECOLLECT_EMBEDDING_URL": endpoint.url,
            "RECOLLECT_EMBEDDING_MODEL": "shared",
            "RECOLLECT_QUIET_SECONDS": "0",
        }
        machines = [
            stack.enter_context(closing(kind(folder / f"machine{number}", env=env)))
            for number, kind in enumerate([RunningWeb, RunningWeb, RunningWorker, RunningWorker])
        ]
        for machine in machines:
            machine.launch()
        for machine in machines:
            machine.wait_until_ready()
        webs = machines[:2]
        token = webs[0].issue_token("owner", "shop")
        yield SimpleNamespace(
            url=url,
            endpoint=endpoint,
            webs=webs,
            token=token,
            workers=machines[2:],
            clients=[Client(web.url, "shop", token, timeout=PATIENCE_SECONDS) for web in webs],
        )


def jobs_of(worker):
    # Every line: a worker prints nothing but JSON.
    return [entry for entry in map(json.loads, worker.output.splitlines()) if "job" in entry]


def learn(client, part):
    HostSession(client.call).post(prompt(f"Remember: we use Redis for {part}."), reply())


def test_one_owner_is_made_and_a_session_and_a_pairing_work_across_webs(site):
    first, second = site.webs

    def passwords():
        return re.findall(r"Password: (\S+)\n", first.output + second.output)

    assert wait_until(passwords, PATIENCE_SECONDS)
    (password,) = passwords()
    browser = Browser(first.url, "owner", password)
    start = {"device_name": "laptop", "kind": "agent"}
    pairing = json.loads(fetch(first, "/api/pairing/start", start).text)

    browser.url = second.url
    browser.decide(pairing["verification_url"], "shop", "approve")

    poll = {"device_code": pairing["device_code"]}
    answers = [json.loads(fetch(web, "/api/pairing/poll", poll).text) for web in site.webs]
    assert [answer["status"] for answer in answers] == ["approved", "expired"]
    assert Client(second.url, "shop", answers[0]["token"]).status()["user"] == "owner"


def test_a_token_revoked_on_one_web_fails_at_once_on_the_other(site):
    token = site.webs[0].issue_token("teammate", "shop", role="reader")
    (issued,) = [t for t in site.clients[0].call("token.list")["items"] if t["user"] == "teammate"]
    headers = {
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
    }
    calls = {"memory/list": {}, "mcp/agent": {"jsonrpc": "2.0", "id": 1, "method": "ping"}}

    def statuses():
        return [
            fetch(site.webs[1], f"/api/brains/shop/{path}", body, headers).status
            for path, body in calls.items()
        ]

    assert statuses() == [200, 200]
    site.clients[0].call("token.revoke", id=issued["id"])
    assert statuses() == [401, 401]


def test_tool_calls_share_one_session_their_progress_and_their_limit_across_webs(site, upstream):
    first, second = site.clients
    upstream.set(has_sessions=True, streams=True)
    open_up(first, url=upstream.url, calls_per_minute=6)

    def session_of(client):
        assert call(client, "whoami")["state"] == "succeeded"
        return upstream.seen()["mcp-session-id"]

    (session,) = {session_of(client) for client in (first, second, second, first)}
    counting = {"id": call(second, "count", wait=0)["id"]}
    assert wait_until(lambda: second.call("mcp.status", **counting)["progress"], PATIENCE_SECONDS)
    second.call("mcp.cancel", **counting)
    assert wait_until(upstream.was_cancelled, PATIENCE_SECONDS)
    assert first.call("mcp.status", **counting, wait=20)["state"] == "unknown"

    with psycopg.connect(site.url, autocommit=True) as database:  # As if its holder had died.
        database.execute("UPDATE tools_call SET session_holder = gen_random_uuid()")
    assert session_of(second) != session
    # Not through the client, which would wait and try again.
    seventh = {"connection": "demo", "tool": "whoami"}
    headers = {"Authorization": f"Bearer {site.token}"}
    assert fetch(site.webs[0], "/api/brains/shop/mcp/call", seventh, headers).status == 429


def test_no_job_takes_effect_twice(site):
    web, client, model = site.webs[0], site.clients[0], ScriptedProvider()
    provider = (
        f"Provider.objects.create(name='local', protocol='openai', base_url='{model.url}/v1')"
        f".grants.create(brain=Brain.objects.get(slug={client.brain!r}))"
    )
    web.manage("shell", "-c", provider)
    client.call("policy.set_model", enabled=True, provider="local", model="m")
    assert wait_until(lambda: all(w.health()["semantic"] for w in site.webs), PATIENCE_SECONDS)

    with psycopg.connect(site.url, autocommit=True) as database, ThreadPoolExecutor(2) as pool:
        # As if every job were handed out again: the two copies wait side by side.
        database.execute("""
            CREATE FUNCTION repeat_job() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
                INSERT INTO django_q_ormq (key, payload, lock)
                    SELECT NEW.key, NEW.payload, NEW.lock;
                RETURN NULL;
            END $$;
            CREATE TRIGGER repeat_job AFTER INSERT ON django_q_ormq
                FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION repeat_job()
        """)
        list(pool.map(learn, site.clients * (len(PARTS) // 2), PARTS))
        for start, each in enumerate(site.clients):
            each.call("source.import", title="Notes", turns=[{"text": n} for n in NOTES[start::2]])
        web.wait_until_idle()
        database.execute("DROP TRIGGER repeat_job ON django_q_ormq")
    model.shutdown()

    claims = [claim["text"] for claim in client.list()]
    for part in PARTS:
        assert sum(part in claim for claim in claims) == 1
        assert sum(part in json.dumps(window) for window in model.windows) == 1
    assert sorted(text for text in site.endpoint.embedded if text in NOTES) == NOTES
    jobs = [jobs_of(worker) for worker in site.workers]
    assert all(jobs)
    assert {job["outcome"] for each in jobs for job in each} == {"done"}
    assert max(Counter(job["job_id"] for each in jobs for job in each).values()) == 2


def test_a_schedule_fires_once_though_both_workers_keep_it(site):
    def hourly_jobs():
        jobs = (job for worker in site.workers for job in jobs_of(worker))
        return {job["job_id"] for job in jobs if job["job"] == "memory.tasks.enforce_policies"}

    assert wait_until(hourly_jobs, PATIENCE_SECONDS)
    assert len(hourly_jobs()) == 1


def test_all_four_outlive_a_restart_of_postgres(site):
    socket_folder = Path(dj_database_url.parse(site.url)["HOST"])
    cluster = Cluster(socket_folder.with_name("postgres"), socket_folder, durable=False)
    web, worker = site.webs[0], site.workers[0]
    with ThreadPoolExecutor(12) as pool:  # So that the second web holds many connections.
        list(pool.map(lambda _: site.webs[1].health(), range(48)))

    cluster.stop()
    assert fetch(web, "/healthz").status == 503
    assert json.loads(web.run("status", "--json").stdout)["server"]["state"] == "failing"
    assert "Cannot connect to the database" in worker.run("worker", "--check").stderr
    cluster.start()

    assert site.webs[1].health()["status"] == "ok"
    assert wait_until(lambda: web.health()["status"] == "ok", PATIENCE_SECONDS)
    site.clients[0].call("policy.set_model", enabled=False)
    learn(site.clients[0], "ledgers")
    web.wait_until_idle()
    assert "ledgers" in next(site.clients[1].list())["text"]
    assert [each.run("worker", "--check").returncode for each in site.workers] == [0, 0]
    assert all(map(jobs_of, site.workers))


def test_a_machine_with_another_key_is_refused_until_it_adopts_it(site):
    worker, other = site.workers[0], {"RECOLLECT_SECRET_KEY_FILE": "", "RECOLLECT_SECRET_KEY": "b"}
    refused = worker.run("worker", **other)
    assert refused.returncode == 1
    assert "secret key is not the one" in refused.stderr
    assert "Replace the key in RECOLLECT_SECRET_KEY with" in refused.stderr
    assert "Nothing changed" in worker.run("manage", "adopt_secret_key").stdout
    assert "must be entered again" in worker.run("manage", "adopt_secret_key", **other).stdout
    assert f"key in {worker.env['RECOLLECT_SECRET_KEY_FILE']} with" in worker.run("worker").stderr


def test_neither_sigterm_nor_kill_9_leaves_a_process(site):
    machines = [*site.webs, *site.workers]
    processes = [
        p for m in machines for p in psutil.Process(m.process.pid).children(recursive=True)
    ]
    for stopped, killed in site.webs, site.workers:
        killed.process.kill()
        assert stopped.stop() == 0
    assert wait_until(lambda: not any(map(is_alive, processes)), PATIENCE_SECONDS)
    for worker in site.workers:
        assert "No worker runs" in worker.run("worker", "--check").stderr
    assert json.loads(site.webs[1].run("status", "--json").stdout)["server"]["state"] == "stopped"
