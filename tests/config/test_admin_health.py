import json
import socket
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from brains.core.crypto import encrypt_secret
from brains.core.database import enqueue_at
from memory.llm.backlog import today
from memory.models import ModelPolicy, Spend
from tests.support.console import finished_job
from tests.support.runners import connect_demo
from tools.models import Connection, Runner, Vault


def checks(person):
    return {check.name: check for check in person.browser.get("/admin/").context["checks"]}


def states(person):
    return {name: check.state.name for name, check in checks(person).items()}


def test_a_healthy_installation_has_nothing_to_attend_to(superuser):
    finished_job(success=True)
    found = checks(superuser)
    assert {check.state.name for check in found.values()} == {"GOOD", "PLAIN"}
    assert "pgvector 0." in found["Database"].detail
    assert {superuser.browser.get(check.url).status_code for check in found.values()} == {200}


def test_the_index_is_grouped_by_purpose(superuser):
    sections = superuser.browser.get("/admin/").context["app_list"]
    names = {
        section["name"]: [model["name"] for model in section["models"]] for section in sections
    }
    assert names["People"][:4] == ["Users", "Groups", "Devices", "Tokens"]
    assert names["Jobs"] == ["Queued jobs", "Failed jobs", "Finished jobs", "Scheduled jobs"]


def test_a_dead_worker_shows_with_its_backlog_and_failures(superuser):
    earlier = timezone.now() - timedelta(minutes=10)
    finished_job(success=False, at=earlier)
    enqueue_at(earlier, "memory.tasks.sweep")
    found = states(superuser)
    assert [found[name] for name in ("Worker", "Queue", "Failed jobs")] == ["BAD", "WARN", "WARN"]


def test_a_pending_migration_is_named(superuser):
    last = MigrationRecorder.Migration.objects.filter(app="sessions").get()
    last.delete()
    assert states(superuser)["Migrations"] == "BAD"
    assert f"sessions.{last.name}" in superuser.browser.get("/admin/database/").text


def test_a_missing_table_fails_only_its_own_check(superuser):
    with connection.cursor() as cursor:
        cursor.execute("ALTER TABLE django_q_ormq RENAME TO elsewhere")
    found = states(superuser)
    assert (found["Queue"], found["Failed jobs"]) == ("WARN", "GOOD")


def test_spend_connections_runners_and_managers_are_watched(superuser, manager, shop):
    connect_demo(manager)
    ModelPolicy.objects.create(brain=shop, enabled=True, daily_tokens=1000)
    watched = ["Model spend", "Connections", "Runners", "Managers"]
    assert [states(superuser)[name] for name in watched] == ["GOOD"] * 4
    Spend.objects.create(brain=shop, day=today(), tokens=950)
    Connection.objects.update(problem="It did not start.")
    Runner.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    shop.user_roles.all().delete()
    assert [states(superuser)[name] for name in watched] == ["WARN", "BAD", "WARN", "WARN"]


def add_vault(name, port, token="the-token"):
    Vault.objects.create(
        name=name, address=f"http://127.0.0.1:{port}", sealed_secret=encrypt_secret(token)
    )


def test_vaults_that_hang_do_not_hold_the_page(superuser):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for number in range(6):
            add_vault(f"vault-{number}", silent.getsockname()[1])
        began = time.monotonic()
        check = checks(superuser)["Vault"]
    assert time.monotonic() - began < 8
    assert check.detail.count("does not answer") == 6


@pytest.mark.parametrize(
    ("seal_status", "token", "expected"),
    [
        ({"sealed": False}, "the-token", "1 of 1 unsealed"),
        ({"sealed": False}, "another", "refuses the token"),
        ({"sealed": True}, "the-token", "It is sealed"),
        ([], "the-token", "not that of a working Vault"),
    ],
)
def test_a_vault_is_asked_for_its_seal_and_about_its_token(superuser, seal_status, token, expected):
    class Answers(BaseHTTPRequestHandler):
        def do_GET(self):
            is_open = "seal-status" in self.path or self.headers["X-Vault-Token"] == "the-token"
            self.send_response(200 if is_open else 403)
            self.end_headers()
            self.wfile.write(json.dumps(seal_status).encode())

    with HTTPServer(("127.0.0.1", 0), Answers) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        add_vault("main", server.server_port, token)
        detail = checks(superuser)["Vault"].detail
        server.shutdown()
    assert expected in detail
