"""What a model reads of an upstream tool's result."""

import json
from uuid import uuid4

import pytest

from config.api.mcp_calls import content_for_model
from tests.support.mcp_server import MEDIA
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
