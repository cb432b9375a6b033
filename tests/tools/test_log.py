"""The call log, and a call's own page."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db.migrations.loader import MigrationLoader
from django.db.models import F
from django.utils import timezone

from tests.support.database import tables_holding
from tests.support.runners import DONE, ECHO, LOOK, connect_demo
from tools.models import Call


@pytest.fixture
def lab(manager, writer):
    runner = connect_demo(manager, ECHO, LOOK)
    manager.api("group.grant", group="demo", user="writer", right="use")
    return runner


def request(person, tool=ECHO):
    return person.agent("mcp.call", connection="demo", tool=tool["name"], wait=0)["id"]


def run(person, lab, tool=ECHO, state="succeeded", milliseconds=1):
    call_id = request(person, tool)
    (order,) = lab.claim()
    lab.start(order, tool)
    lab.finish(order, DONE | {"state": state})
    ended = F("started_at") + timedelta(milliseconds=milliseconds)
    Call.objects.filter(pk=call_id).update(finished_at=ended)
    return call_id


def test_the_log_shows_use_errors_and_latency_for_each_tool(manager, writer, teammate, lab):
    for state, milliseconds in (("succeeded", 10), ("succeeded", 20), ("tool_error", 900)):
        run(writer, lab, ECHO, state, milliseconds)
    run(writer, lab, ECHO, "unknown", 60_000)
    request(writer, LOOK)
    Call.objects.filter(tool="look").update(created_at=timezone.now() - timedelta(days=8))

    def usage(person, **filters):
        figures = ("tool", "calls", "users", "errors", "median_ms", "p95_ms")
        rows = person.api("call.usage", **filters)["items"]
        return [tuple(row[name] for name in figures) for row in rows]

    assert usage(manager) == usage(writer) == [("echo", 4, 1, 2, 20, 900)]
    assert usage(manager, days=30, tool="look") == [("look", 1, 1, 0, None, None)]
    assert usage(teammate) == []
    page = manager.browser.get("/brains/shop/tools/calls/?tool=echo").text
    assert ("2 · 50%" in page, "demo.look" in page) == (True, False)


def test_a_removed_runners_calls_still_ran_on_it(manager, writer, lab):
    call_id = run(writer, lab)

    manager.api("runner.remove", id=manager.api("runner.list")["items"][0]["id"])

    assert "on lab" in writer.browser.get(f"/brains/shop/tools/calls/{call_id}/").text


@pytest.mark.parametrize("is_removed", [False, True])
def test_an_upgrade_names_the_runners_of_past_calls(writer, lab, is_removed):
    run(writer, lab)
    Call.objects.update(runner_name="", **({"runner": None} if is_removed else {}))
    names = [name for app, name in MigrationLoader(None).disk_migrations if app == "tools"]
    [name] = [name for name in names if name.endswith("rules_expiry_and_progress")]

    import_module(f"tools.migrations.{name}").name_runners(apps, None)

    assert Call.objects.get().runner_name == "lab"


def test_a_waiting_calls_page_follows_it_to_its_end(manager, writer, lab):
    manager.api("connection.approve", name="demo", approval="manager")
    page, browser = f"/brains/shop/tools/calls/{request(writer)}/", writer.browser
    assert f'hx-get="{page}?while_waiting"' in browser.get(page).text
    assert browser.get(f"{page}?while_waiting").status_code == 204

    manager.browser.post(page, {"decision": "approve", "seal": Call.objects.get().seal})
    (order,) = lab.claim()
    lab.start(order)
    lab("progress", id=order["id"], fence=order["fence"], progress=1, message="KESTREL-41")

    running = browser.get(f"{page}?while_waiting").text
    assert (f'hx-get="{page}"' in running, "KESTREL-41" in running) == (True, True)
    assert "KESTREL-41" not in manager.browser.get(page).text
    manager.api("memory.erase_text", text="KESTREL-41")
    assert not tables_holding("KESTREL-41")
    lab.finish(order)
    assert f'hx-get="{page}' not in browser.get(page).text
