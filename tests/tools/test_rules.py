"""Rules that limit a tool's arguments."""

import pytest

from brains.models import AuditEvent
from config.backups import revocations
from tests.support.database import tables_holding
from tests.support.runners import ECHO, LOOK, connect_demo
from tools.models import ArgumentRule, Tool
from tools.rules.checking import find_violation

SCHEMA = {
    "properties": {
        "project": {},
        "a.b": {},
        "free": {"type": "object"},
        "issues": {"items": {"anyOf": [{"$ref": "#/$defs/issue"}, {"$ref": "#/nowhere"}]}},
    },
    "$defs": {"issue": {"properties": {"key": {}}, "allOf": [{"$ref": "#/$defs/issue"}]}},
}
TO_SHOP = {"connection": "demo", "argument": "project", "values": ["SHOP"]}


def allows(argument, kind, values, arguments):
    rule = ArgumentRule(argument=argument, kind=kind, values=values)
    return not find_violation([rule], Tool(name="t", definition={"inputSchema": SCHEMA}), arguments)


@pytest.mark.parametrize(
    ("argument", "arguments", "is_allowed"),
    [
        ("project", {"project": "SHOP"}, True),
        ("project", {"project": [42, "SHOP"]}, True),
        *(
            ("project", {"project": value}, False)
            for value in ("HR", "shop", "SHOP,HR", None, [], ["SHOP", ["HR"]], {"a": "SHOP"}, True)
        ),
        ("project", {}, False),
        ("project", {"project": "SHOP", "Project": "HR"}, False),
        ("issues.key", {"issues": [{"key": "SHOP"}, {"key": "SHOP"}]}, True),
        ("issues.key", {"issues": [{"key": "SHOP"}, {}]}, False),
        ("issues.key", {"issues.key": "SHOP"}, False),
        ("issues.kee", {"issues": [{"kee": "SHOP"}]}, False),
        ("free.any.key", {"free": {"any": {"key": "SHOP"}}}, True),
        ("free.project_key", {"free": {"project_key": "SHOP", "projectKey": "HR"}}, False),
        ("a.b", {"a.b": "SHOP"}, True),
        ("a.b", {"a": {"b": "SHOP"}, "a.b": "HR"}, False),
        ("undeclared", {"undeclared": "SHOP"}, False),
    ],
)
def test_every_value_must_be_an_allowed_one(argument, arguments, is_allowed):
    assert allows(argument, "one_of", ["SHOP", "42"], arguments) == is_allowed


@pytest.mark.parametrize(
    ("path", "is_allowed"),
    [
        *((path, True) for path in ("/srv/docs", "/srv/docs/a..b/..c", r"C:\docs\a.txt")),
        *((path, False) for path in ("/srv/docs2", "/srv", "srv/docs/a", r"/srv/docs\a", "", 1)),
        *(
            (f"/srv/docs/{steps}", False)
            for steps in ("..", "a/../../b", r"..\b", "%2e%2E/b", "%252e%252e%252fb", ".. /b")
        ),
        *((f"/srv/docs/{steps}", False) for steps in (".\t./b", "\uff0e\uff0e/b", "..;/b")),
    ],
)
def test_a_path_must_stay_under_its_folder(path, is_allowed):
    assert allows("project", "under", ["/srv/docs/", r"C:\docs"], {"project": path}) == is_allowed


@pytest.mark.parametrize(
    ("arguments", "is_allowed"),
    [
        ({}, True),
        ({"free": {"other": 1}}, True),
        ({"free": {"force": False}}, False),
        ({"free": [{}, {"FORCE": True}]}, False),
        ({"free": '{"force": true}'}, False),
    ],
)
def test_an_argument_can_be_forbidden(arguments, is_allowed):
    assert allows("free.force", "absent", [], arguments) == is_allowed


@pytest.mark.parametrize("spelling", ["skipChecks", "skip-checks"])
def test_a_forbidden_argument_is_refused_in_any_spelling(spelling):
    assert not allows("skip_checks", "absent", [], {spelling: True})


@pytest.fixture
def lab(manager, writer):
    runner = connect_demo(manager, ECHO, LOOK)
    manager.api("group.grant", group="demo", user="writer", right="use")
    return runner


def look(**arguments):
    return {"connection": "demo", "tool": "look", "arguments": arguments, "wait": 0}


def found(person):
    return {tool["name"]: tool["rules"] for tool in person.agent("mcp.discover")["items"]}


def test_a_rule_holds_for_new_and_waiting_calls_and_discovery_tells_of_it(manager, writer, lab):
    waiting = writer.agent("mcp.call", **look(project="HR"))

    rule = manager.api("rule.add", **TO_SHOP)

    assert writer.agent("mcp.status", id=waiting["id"])["state"] == "refused"
    status, message = writer.agent.refusal("mcp.read", **look(project="HR"))
    assert (status, 'one of "SHOP"' in message, "HR" in message) == (403, True, False)
    assert writer.agent("mcp.call", **look(project="SHOP"))["state"] == "queued"
    assert (found(writer), rule["blocks"]) == (
        {"look": ['project must be one of "SHOP"']},
        ["echo"],
    )
    assert writer.api.refusal("rule.remove", id=rule["id"])[0] == 403
    assert writer.api.refusal("rule.add", **TO_SHOP)[0] == 403
    manager.api("rule.remove", id=rule["id"])
    assert found(writer) == {"echo": [], "look": []}
    assert AuditEvent.objects.filter(action__startswith="rule.").count() == 2


def test_a_rule_outlasts_a_tool_that_goes_and_comes_back_with_another_schema(manager, writer, lab):
    manager.api("rule.add", **TO_SHOP, tools=["look"])

    lab.offer(ECHO)
    lab.offer(ECHO, LOOK | {"inputSchema": {"properties": {"project_key": {}}}})
    manager.api("connection.approve", name="demo")

    refusal = writer.agent.refusal("mcp.call", **look(project="SHOP", project_key="HR"))
    assert "does not take" in refusal[1]
    assert (found(writer), manager.api("rule.list")["items"][0]["blocks"]) == (
        {"echo": []},
        ["look"],
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"argument": "projekt"}, "None of these tools takes"),
        ({"tools": ["lok"]}, "no tool 'lok'"),
        ({"values": []}, "at least one value"),
        ({"kind": "under", "values": ["/srv/../etc"]}, "without `..`"),
    ],
)
def test_a_rule_that_would_not_do_what_was_meant_is_refused(manager, lab, change, cause):
    assert cause in manager.api.refusal("rule.add", **TO_SHOP | change)[1]


def test_a_manager_sets_rules_in_the_portal(manager, writer, teammate, lab):
    page, browser = "/brains/shop/tools/groups/demo/", manager.browser
    form = TO_SHOP | {"kind": "one_of", "values": " SHOP\r\n\r\n<b>\r\n", "except_tools": "echo"}

    for _ in range(2):
        browser.post(page, form | {"add_rule": ""})

    [rule] = writer.agent("rule.list")["items"]
    assert (rule["values"], rule["blocks"]) == (["SHOP", "<b>"], [])
    assert "&lt;b&gt;" in writer.browser.get(page).text
    assert "SHOP" not in teammate.browser.get(page).text
    browser.post(page, {"remove_rule": rule["id"]})
    assert not ArgumentRule.objects.exists()


def test_neither_erasure_nor_a_restore_lifts_a_rule(manager, writer, lab):
    manager.api("rule.add", **TO_SHOP | {"values": ["KESTREL-41"]}, tools=["look"])

    manager.api("memory.erase_text", text="KESTREL-41")

    assert not tables_holding("KESTREL-41")
    assert writer.agent.refusal("mcp.call", **look(project="HR"))[0] == 403
    ledger = revocations.find_all()
    ArgumentRule.objects.all().delete()
    assert (revocations.repeat(ledger), found(writer)) == (1, {"echo": []})
