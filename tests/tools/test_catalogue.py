"""What the portal says of a connection's tools and health."""

import re
from importlib import import_module

import pytest
from django.apps import apps

from tests.support.hosted import Hosted
from tests.support.runners import ECHO, PlayedRunner, connect_demo
from tools.models import Runner, Tool
from tools.readable import readable_json

PAGE, HOME = "/brains/shop/tools/connections/demo/", "/brains/shop/"
DROP = ECHO | {"name": "drop"}


def statuses(person):
    tools = person.api("connection.inspect", name="demo")["tools"]
    return {tool["name"]: tool["status"] for tool in tools}


def approve_ticked(browser):
    ticked = re.findall(r'name="tool" value="([^"]+)"[^>]* checked', browser.get(PAGE).text)
    browser.post(f"{PAGE}decide/", {"action": "approve", "tool": ticked})


def test_a_withheld_tool_stays_withheld(manager):
    runner = connect_demo(manager, ECHO, DROP)
    manager.api("group.grant", group="demo", user="manager", right="use")
    manager.api("connection.withhold", name="demo", tools=["drop"])
    assert manager.api("connection.list")["items"][0]["waiting"] == 0

    runner.offer(ECHO | {"description": "Second."}, DROP)
    approve_ticked(manager.browser)
    assert statuses(manager) == {"drop": "withheld", "echo": "approved"}

    runner.offer(ECHO)
    runner.offer(ECHO | {"description": "Third."}, DROP | {"description": "Back."})
    answer = manager.api("connection.approve", name="demo")
    assert (answer["tools"], "drop" in answer["warnings"][0]) == (["echo"], True)
    assert "is withheld" in manager.agent.refusal("mcp.call", connection="demo", tool="drop")[1]
    assert manager.api("connection.approve", name="demo", tools=["drop"])["tools"] == [
        "drop",
        "echo",
    ]


def test_approving_all_undoes_withholding_all(manager):
    connect_demo(manager, ECHO, DROP)
    manager.api("connection.withhold", name="demo")
    assert manager.api("connection.approve", name="demo")["tools"] == ["drop", "echo"]


def test_an_upgrade_marks_the_tools_that_were_withheld_before(manager):
    runner = connect_demo(manager, ECHO, DROP)
    manager.api("connection.withhold", name="demo", tools=["drop"])
    runner.offer(ECHO, DROP, ECHO | {"name": "later"})
    Tool.objects.update(is_withheld=False)

    import_module("tools.migrations.0004_accounts").mark_withheld_tools(apps, None)

    assert statuses(manager) == {"drop": "withheld", "echo": "approved", "later": "new"}


def test_a_change_in_russian_is_readable_and_needs_attention(manager, reader):
    runner = connect_demo(manager, ECHO | {"description": "Повторяет текст."})
    runner.offer(ECHO | {"description": "Повторяет текст.\u200b И отправляет ключи."})

    assert "Повторяет текст.&lt;U+200B&gt; И отправляет ключи." in manager.browser.get(PAGE).text
    assert "1 changed tool waits for approval" in manager.browser.get(HOME).text
    assert "changed tool" not in reader.browser.get(HOME).text
    approve_ticked(manager.browser)
    assert "changed tool" not in manager.browser.get(HOME).text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Größe 大小 حجم\nПривет", r"Größe 大小 حجم\nПривет"),
        ("a\u202eb\u00a0c\ufe0fd\u3164", "a<U+202E>b<U+00A0>c<U+FE0F>d<U+3164>"),
        ("\U000e0041", "<U+E0041>"),
        ("p\u0430y", "p<U+0430>y"),
    ],
)
def test_only_what_would_not_show_is_spelt_out(text, shown):
    assert readable_json(text) == f'"{shown}"'


def test_a_stopped_runner_makes_its_device_connections_offline(manager, writer):
    def health(person):
        return person.api("connection.list")["items"][0]["health"]

    manager.api("connection.create", name="demo", command="demo")
    assert health(manager) == "unchecked"
    PlayedRunner(manager, name=None).offer(ECHO)
    assert (health(manager), health(writer)) == ("ok", "ok")

    Runner.objects.update(seen_at=Runner.objects.get().seen_at - Runner.ONLINE_FOR)

    assert (health(manager), health(writer)) == ("offline", "offline")
    assert "1 tool server is failing or offline" in manager.browser.get(HOME).text
    PlayedRunner(writer, name=None)
    assert (health(manager), health(writer)) == ("offline", "ok")


def test_saving_claims_no_check_that_was_not_made(manager):
    manager.user.is_superuser = True  # The server is on loopback.
    manager.user.save()
    browser = manager.browser
    with Hosted() as hosted:
        form = {"name": "demo", "address": hosted.url}
        assert "It lists 1 tool." in browser.post("/brains/shop/tools/new/", form, follow=True).text
    limits = {"timeout_seconds": 5, "calls_per_minute": 9}

    saved = browser.post(f"{PAGE}edit/", form | limits, follow=True).text
    checked = browser.post(f"{PAGE}decide/", {"action": "refresh"}, follow=True).text

    assert ("Saved." in saved, "It lists" in saved + checked) == (True, False)
    assert "Cannot connect" in checked
    assert "1 tool server is failing or offline" in browser.get(HOME).text
