"""Finding a tool, and what a model is shown of it."""

import json

import pytest
from django.db import connection

from config.health import pending_jobs
from memory.embeddings import embedding
from memory.search.vectors import embed_everything_again, run_embedding_job
from recollect_client._shared.agent_tools import SESSION_KEY
from tests.support.runners import connect_demo
from tools.calls import vectors
from tools.calls.trimming import trim_schema
from tools.tasks import embed_tools

TOOLS = [
    {"name": "issueRefund", "description": "Return money to a buyer for an order."},
    {"name": "get_forecast", "description": "Get the weather for a city."},
    *({"name": f"get_table_{n}", "description": f"Get rows of table {n}."} for n in range(20)),
]


@pytest.fixture
def lab(manager, writer, monkeypatch):
    monkeypatch.setattr(vectors, "TURN_SECONDS", 300)
    runner = connect_demo(manager, *TOOLS)
    manager.api("group.grant", group="demo", user="writer", right="use")
    return runner


def found(person, query):
    return [tool["name"] for tool in person.agent("mcp.discover", query=query)["items"]]


def embed():
    run_embedding_job()
    embed_tools()


def test_without_a_model_rare_words_and_names_decide(writer, lab):
    assert found(writer, "get refunds")[0] == "issueRefund"
    assert found(writer, "demo.get_table_1")[0] == "get_table_1"
    assert (found(writer, "forec"), found(writer, "umbrella")) == (["get_forecast"], [])


def test_a_tool_is_found_by_meaning_and_only_with_use(semantic, writer, teammate, lab):
    assert pending_jobs() == 1
    embed()

    assert pending_jobs() == 0
    assert found(writer, "will it rain tomorrow")[0] == "get_forecast"
    assert found(writer, "reimburse the customer")[0] == "issueRefund"
    assert found(writer, "sonnets by Shakespeare") == found(teammate, "weather") == []


def test_each_definition_is_embedded_once_and_a_search_embeds_only_its_query(
    endpoint, manager, writer, lab
):
    assert embedding.current(wait=None)
    embed()
    lab.offer(TOOLS[0] | {"description": "Pay back."}, *TOOLS[1:])
    manager.api("connection.approve", name="demo")
    endpoint.embedded.clear()

    embed_tools()
    found(writer, "weather")

    assert endpoint.embedded == ["demo issue Refund: Pay back.", "weather"]
    connection.check_constraints()
    embed_everything_again()
    assert vectors.waiting_tools().count() == len(TOOLS)
    endpoint.before = lambda texts: 500
    assert found(writer, "weather") == ["get_forecast"]


def test_a_model_gets_a_few_tools_and_only_what_it_needs_to_call_them(writer, lab):
    search = {"name": "mcp.discover", "arguments": {"query": "get the weather"}}
    session = {"_meta": {SESSION_KEY: {"host": "codex", "id": "one"}}}

    [block] = writer.agent.rpc("tools/call", search | session).json()["result"]["content"]

    answer = json.loads(block["text"])
    assert (len(answer["items"]), len(answer["more"])) == (5, 15)
    assert f"demo.{found(writer, answer['more'][0])[0]}" == answer["more"][0]
    assert answer["items"][0] == {
        "connection": "demo",
        "tool": "get_forecast",
        "description": "Get the weather for a city.",
        "arguments": {},
    }


def test_a_schema_loses_only_what_says_nothing():
    page = {"$ref": "#/$defs/page", "title": "The page to change"}
    title = {"default": {"title": "", "$schema": 1}}
    used = {"page": {"items": {"$ref": "#/$defs/block"}}, "block": {"type": "string"}}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {"title": title | {"title": "Title"}, "page": page},
        "$defs": used | {"user": {}},
    }

    assert trim_schema(schema) == {"properties": {"title": title, "page": page}, "$defs": used}
