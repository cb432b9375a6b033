import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

CONTRACT = {
    "workspace": "list start_task set_scope begin inspect_task close",
    "memory": "recall inspect contribute list handover history forget predicates "
    "graph_explore graph_path feedback",
    "page": "list inspect propose",
    "skills": "list fetch",
    "coordination": "announce peers inbox send ack close",
    "mcp": "profiles discover call read status cancel reconcile",
    "source": "list import inspect stats",
}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_official_client_lists_and_calls_the_tools(server, mode):
    token = server.issue_token("sdk-user", f"sdk-{mode}", agent=True)

    async def converse():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
            url = f"{server.url}/api/brains/sdk-{mode}/mcp/agent"
            async with Client(streamable_http_client(url, http_client=http), mode=mode) as client:
                tools = (await client.list_tools()).tools
                await client.call_tool("memory.contribute", {"text": "Invoices round half-even."})
                recalled = await client.call_tool("memory.recall", {"query": "invoices"})
                return tools, recalled, await client.call_tool("memory.recall", {})

    tools, recalled, refused = asyncio.run(converse())

    promised = {f"{family}.{verb}" for family, verbs in CONTRACT.items() for verb in verbs.split()}
    assert {tool.name for tool in tools} == promised
    assert recalled.structured_content["items"][0]["text"] == "Invoices round half-even."
    assert [block.text for block in recalled.content] == [recalled.structured_content["context"]]
    assert refused.is_error
    assert "query: Field required. A question, an error message" in refused.content[0].text


def test_unstorable_characters_reach_a_tool_replaced(writer):
    call = {"name": "memory.contribute", "arguments": {"text": "a\x00b \ud800"}}
    assert not writer.agent.rpc("tools/call", call).json()["result"]["isError"]
    assert writer.agent.claims()[0]["text"] == "a\ufffdb \ufffd"


def test_a_page_of_another_origin_is_refused(writer):
    assert writer.agent.rpc("ping", {}, Origin="https://elsewhere.example").status_code == 403
    assert writer.agent.rpc("ping", {}, Origin="http://testserver").status_code == 200


def test_the_endpoint_offers_no_stream(writer):
    assert writer.agent.client.get("/api/brains/shop/mcp/agent").status_code == 405


def test_the_address_may_end_in_a_slash(client, db):
    refusal = client.post("/api/brains/shop/mcp/agent/", {}, "application/json")

    assert "/api/brains/shop/mcp/agent" in refusal["WWW-Authenticate"]
