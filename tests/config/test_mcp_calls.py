"""What a model reads of an upstream tool's result."""

import json
from uuid import uuid4

import pytest

from config.api.mcp_calls import content_for_model
from tests.support.mcp_server import MEDIA
from tests.support.runners import DONE, connect_demo
from tools.calls.schemas import CallOutput, ReconcileOutput

LONG = "The queue is named KESTREL. " * 10


def call_with(result):
    return CallOutput(id=uuid4(), state="succeeded", result=result)


@pytest.mark.parametrize(
    ("texts", "structured", "rest"),
    [
        (['{\n "b": 1, "a": "é"}'], {"a": "é", "b": 1}, None),
        (["Hello"], {"content": "Hello"}, None),
        (["5"], {"result": 5}, None),
        (['{"a": 1}', '{"a": 2}'], {"result": [{"a": 1}, {"a": 2}]}, None),
        ([f"Body: {LONG}"], {"id": 7, "body": LONG}, {"id": 7, "body": "[as in the content]"}),
        (["Made 1 issue"], {"id": 1}, {"id": 1}),
        ([], {"id": 1}, {"id": 1}),
    ],
)
def test_a_model_reads_each_text_once_and_misses_nothing(texts, structured, rest):
    blocks = [{"type": "text", "text": text} for text in texts]
    call = call_with({"content": blocks, "structuredContent": structured})

    state, *shown = (block.text for block in content_for_model(call, "2025-11-25"))

    assert json.loads(state) == {"id": str(call.id), "state": "succeeded"}
    assert shown[: len(texts)] == texts
    assert list(map(json.loads, shown[len(texts) :])) == [{"structuredContent": rest}] * bool(rest)


def test_a_block_that_a_host_would_refuse_is_described_instead():
    check = call_with({"content": [*MEDIA, {"type": "hologram"}]})
    answer = ReconcileOutput(id=uuid4(), state="unknown", check=check)

    _, *blocks = content_for_model(answer, "2024-11-05")

    assert [block.type for block in blocks] == ["text", "image", "text", "text", "text"]
    assert "file:///dot.png" in blocks[3].text


@pytest.mark.parametrize(
    ("state", "is_error"),
    [("succeeded", False), ("tool_error", True), ("failed", True), ("unknown", False)],
)
def test_only_a_model_is_told_of_a_failed_call_as_an_error(manager, state, is_error):
    lab, agent = connect_demo(manager), manager.agent
    manager.api("group.grant", group="demo", user="manager", right="use")
    call = agent("mcp.call", connection="demo", tool="echo", wait=0)
    (order,) = lab.claim()
    lab.start(order)
    lab.finish(order, DONE | {"state": state})

    def flag_in(form):
        params = {"name": "mcp.status", "arguments": {"id": call["id"]}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        address = f"/api/brains/shop/mcp/agent?results={form}"
        headers = {"Accept": "application/json, text/event-stream"}
        response = agent.client.post(address, message, "application/json", headers=headers)
        return response.json()["result"]["isError"]

    assert (flag_in("text"), flag_in("json")) == (is_error, False)
