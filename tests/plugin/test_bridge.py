"""`recollect mcp`, as a host sees it."""

import asyncio
import json
from contextlib import contextmanager

import mcp

from tests.plugin.gateway import refuse
from tests.support.server import RECOLLECT

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
RECALL = {"name": "memory.recall", "arguments": {"query": "ports"}}


class Host:
    def __init__(self, process):
        self.process = process

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def request(self, method, params=None):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params or {}}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return self.receive()["result"]


@contextmanager
def bridge(machine, folder):
    with machine.running("mcp", cwd=folder) as process:
        yield Host(process)


def test_the_official_client_lists_and_calls_the_brains_tools(online, clone, brain):
    brain.call("memory.contribute", text="Staging listens on ports 8200 and 8201.")
    command = mcp.StdioServerParameters(
        command=str(RECOLLECT), args=["mcp"], env=online.env, cwd=clone
    )

    async def use_tools():
        async with mcp.Client(command) as client:
            return await client.list_tools(), await client.call_tool(*RECALL.values())

    listing, result = asyncio.run(use_tools())

    assert "memory.recall" in [tool.name for tool in listing.tools]
    assert "8200" in result.content[0].text


def test_an_unconnected_folder_gets_no_tools_and_the_reason(machine, clone):
    with bridge(machine, clone) as host:
        assert "recollect connect" in host.request("initialize", HELLO)["instructions"]
        assert host.request("tools/list") == {"tools": []}


def test_tools_appear_once_a_server_that_was_down_is_back(online, clone, gateway):
    gateway.fault = refuse(503)
    with bridge(online, clone) as host:
        assert host.request("initialize", HELLO)["capabilities"]["tools"]["listChanged"]
        assert host.request("tools/call", RECALL)["isError"]
        assert host.request("tools/list") == {"tools": []}

        gateway.fault = None

        assert host.receive()["method"] == "notifications/tools/list_changed"
        assert host.request("tools/list")["tools"]


def test_a_refused_token_is_renewed_without_the_host_noticing(paired, clone, gateway):
    gateway.fault = lambda handler, request: len(gateway.requests) == 1 and handler.answer(401)

    with bridge(paired, clone) as host:
        assert not host.request("tools/call", RECALL).get("isError")

    assert len(gateway.bodies("token/renew")) == 1


def test_a_broken_line_gets_an_error_and_the_bridge_goes_on(machine):
    result = machine.recollect("mcp", stdin='{\n{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')

    answers = {answer["id"]: answer for answer in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == 0
    assert answers[None]["error"]["code"] == -32700
    assert answers[1]["result"] == {}
