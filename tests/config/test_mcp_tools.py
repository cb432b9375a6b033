"""What a model is shown of the tools, and of their results."""

import json

import jsonschema
import pytest

from config.api.mcp_tools import all_tools
from recollect_client._shared.agent_tools import BUDGET_BYTES, SESSION_KEY, TOOLS
from tests.support.runners import connect_demo
from tools.models import Call

BRIDGE = {"_meta": {SESSION_KEY: {"host": "codex", "id": "one"}}}
SAMPLES = {"string": "0" * 32, "integer": 1, "boolean": True, "object": {}}


def listed(caller, **params):
    return {tool["name"] for tool in caller.rpc("tools/list", params).json()["result"]["tools"]}


def call(caller, name, params=BRIDGE, **arguments):
    response = caller.rpc("tools/call", {"name": name, "arguments": arguments, **params})
    return response.json()["result"]


def values_of(schema):
    if schema["type"] == "array":
        return [[value] for value in values_of(schema["items"])]
    if "properties" in schema:
        return [{name: values_of(part)[0] for name, part in schema["properties"].items()}]
    return schema.get("enum", [SAMPLES[schema["type"]]])


def test_the_whole_list_keeps_its_budget_and_names_no_task():
    shown = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in TOOLS]

    assert len(json.dumps(shown).encode()) <= BUDGET_BYTES
    assert not [tool["name"] for tool in TOOLS if "task" in tool["inputSchema"]["properties"]]


@pytest.mark.parametrize("tool", TOOLS, ids=lambda tool: tool["name"])
def test_the_bridge_describes_the_real_tool(tool):
    [real] = [each for each in all_tools() if each.name == tool["name"]]
    schema, hints = tool["inputSchema"], tool.get("annotations", {})

    [sample] = values_of(schema)
    for name, part in schema["properties"].items():
        for value in values_of(part):
            jsonschema.validate(sample | {name: value}, real.input_schema | {"required": []})
    assert set(real.input_schema.get("required", [])) - {"task"} <= set(schema.get("required", []))
    assert hints.get("readOnlyHint", False) == real.annotations.read_only_hint
    assert (not hints) == real.annotations.destructive_hint


def test_the_bridge_lists_only_what_this_user_can_use_here(manager, writer, reader):
    assert "memory.contribute" not in listed(reader.agent, **BRIDGE)
    assert "memory.contribute" in listed(writer.agent, **BRIDGE)
    assert not {"skills.fetch", "mcp.call"} & listed(writer.agent, **BRIDGE)

    manager.api("skills.publish", files={"release/SKILL.md": "Tag, then push."})
    manager.api("connection.create", name="demo", command="demo")
    manager.api("group.grant", group="demo", user="writer", right="use")

    assert {"skills.fetch", "mcp.call"} <= listed(writer.agent, **BRIDGE)
    assert "mcp.discover" not in listed(manager.agent, **BRIDGE)
    assert "mcp.discover" not in listed(writer.token(kind="agent", read_only=True), **BRIDGE)
    assert listed(reader.agent) == {tool.name for tool in all_tools()}


def test_a_retry_gets_the_first_call_from_any_session(manager):
    connect_demo(manager)
    manager.api("group.grant", group="demo", user="manager", right="use")
    request = {"connection": "demo", "tool": "echo", "wait": 0, "request_id": "once"}
    later = {"_meta": {SESSION_KEY: {"host": "codex", "id": "two"}}}

    answers = [call(manager.agent, "mcp.call", params, **request) for params in (BRIDGE, later, {})]

    ids = [json.loads(answer["content"][0]["text"]).get("id") for answer in answers]
    assert ids == [str(Call.objects.get().pk)] * 3


def test_a_model_reads_a_recall_once(writer):
    for port in range(8200, 8208):
        writer.api("source.import", title=f"Service {port}", text=f'It "listens" on port {port}.')
    context = writer.agent("memory.recall", query="port")["context"]

    result = call(writer.agent, "memory.recall", query="port")

    assert context.count("listens") == 8
    assert result["content"] == [{"type": "text", "text": context}]
    assert "structuredContent" not in result


def test_a_recall_without_items_says_why(writer):
    writer.api("memory.contribute", text="Invoices round half-even.")

    def text(**arguments):
        return call(writer.agent, "memory.recall", **arguments)["content"][0]["text"]

    assert text(query="parcels").startswith("Nothing")
    assert "budget_bytes" in text(query="invoices", budget_bytes=10)


@pytest.mark.parametrize("tool", ["memory.inspect", "memory.history"])
def test_a_model_reads_an_opened_claim_once(writer, tool):
    text = "Invoices round half-even."
    writer.api("source.import", title="Notes", text=text)
    claim = writer.api("memory.contribute", text=text, evidence=[{"quote": text}])["id"]
    writer.api("memory.pin", id=claim)

    [block] = call(writer.agent, tool, id=claim)["content"]

    assert block["text"].count(text) == 1


def test_the_address_can_ask_for_text_alone(writer):
    def rpc(method, **params):
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        address = "/api/brains/shop/mcp/agent?results=text"
        headers = {"Accept": "application/json, text/event-stream"}
        response = writer.agent.client.post(address, message, "application/json", headers=headers)
        return response.json()["result"]

    tools = rpc("tools/list")["tools"]

    assert [tool["name"] for tool in tools] == [tool.name for tool in all_tools()]
    assert not any("outputSchema" in tool for tool in tools)
    assert "structuredContent" not in rpc("tools/call", name="workspace.list")


@pytest.mark.parametrize("session", ["one", {"host": "Not a host", "id": "one"}])
def test_a_malformed_session_is_named(writer, session):
    result = call(writer.agent, "workspace.list", {"_meta": {SESSION_KEY: session}})

    assert json.loads(result["content"][0]["text"])["error"]["code"] == "invalid"


@pytest.mark.parametrize(
    ("tool", "arguments", "remedy"),
    [
        ("memory.search", {}, "Choose from memory.recall, memory.inspect,"),
        ("memory.recall", {"question": "x"}, "Choose from query, as_of, limit."),
        ("memory.recall", {"query": "x", "as_of": "last week"}, "such as 2026-03-02"),
        ("memory.contribute", {"text": "x", "replaces": ""}, "leave the argument out"),
        ("memory.contribute", {"text": "x", "evidence": ["x"]}, "Give a JSON object"),
        ("memory.inspect", {"ids": "1a2b3c4d"}, "Give a JSON list"),
        ("memory.inspect", {"ids": ["https://brain.example/c/1a2b3c4d"]}, "id is 1a2b3c4d"),
        ("source.inspect", {"id": "/s/1a2b3c4d/7"}, "id 1a2b3c4d, start 7"),
    ],
)
def test_a_models_mistake_gets_its_remedy_and_no_word_of_tasks(writer, tool, arguments, remedy):
    [block] = call(writer.agent, tool, **arguments)["content"]

    assert remedy in block["text"]
    assert "task" not in block["text"]


@pytest.mark.parametrize("evidence", [[], [{"quote": "Refunds take a day."}]])
def test_a_session_without_hooks_is_not_told_to_quote_itself(writer, evidence):
    result = call(writer.agent, "memory.contribute", text="Refunds take a day.", evidence=evidence)

    [advice] = json.loads(result["content"][0]["text"])["mend"]
    assert advice.startswith("This session is not captured")
