"""`recollect mcp`, as a host sees it."""

import asyncio
import json
import shlex
from contextlib import closing, contextmanager

import mcp
import pytest

from tests.plugin.gateway import refuse
from tests.plugin.machine import SHOP_REMOTE, eventually
from tests.plugin.session import Session
from tests.support.mcp_server import MEDIA
from tests.support.server import RECOLLECT
from tests.support.upstreams import RunnerProcess, open_up

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
RECALL = {"name": "memory.recall", "arguments": {"query": "ports"}}


class Host:
    def __init__(self, process):
        self.process = process
        self._notifications = []

    def receive(self):
        return json.loads(self.process.stdout.readline())

    def notification(self):
        return self._notifications.pop(0) if self._notifications else self.receive()

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, params=None):
        self.send(id=method, method=method, params=params or {})
        while "id" not in (answer := self.receive()):
            self._notifications.append(answer)
        assert answer["id"] == method
        return answer["result"]

    def tool_names(self):
        return {tool["name"] for tool in self.request("tools/list")["tools"]}

    def call(self, name, /, **arguments):
        """Return the only text of a call that must succeed."""
        result = self.request("tools/call", {"name": name, "arguments": arguments})
        assert not result.get("isError"), result
        assert "structuredContent" not in result
        [block] = result["content"]
        return block["text"]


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


def test_a_session_that_starts_while_the_server_is_down_has_its_tools(online, clone, gateway):
    gateway.fault = refuse(503)
    with bridge(online, clone) as host:
        hello = host.request("initialize", HELLO)
        assert hello["capabilities"]["tools"]["listChanged"]
        assert "memory.recall" in hello["instructions"]
        assert host.request("tools/call", RECALL)["isError"]
        assert {"memory.recall", "mcp.call"} < host.tool_names()

        gateway.fault = None

        assert not host.request("tools/call", RECALL).get("isError")
        assert host.notification()["method"] == "notifications/tools/list_changed"
        assert "mcp.call" not in host.tool_names()


def test_without_hooks_a_call_has_the_scope_of_its_repository(online, clone, brain):
    brain.remember("The blog listens on ports 9100 and 9101.", repository="git.example/acme/blog")
    brain.remember("The shop listens on ports 8200 and 8201.", repository=SHOP_REMOTE)

    with bridge(online, clone) as host:
        recalled = host.call("memory.recall", query="ports")
        saved = json.loads(host.call("memory.contribute", text="Refunds take a day."))
        unlisted = json.loads(host.call("workspace.inspect_task"))

    assert "8200" in recalled
    assert "9100" not in recalled
    assert brain.show(saved["id"])["repository"] == "git.example/acme/shop"
    assert unlisted["scope"]["repositories"] == ["git.example/acme/shop"]


def test_absolute_paths_become_the_repositorys(online, clone, brain):
    path = str(clone / "src" / "pay.py")

    with bridge(online, clone) as host:
        where = {"files": [path], "anchors": [{"path": path}]}
        saved = json.loads(host.call("memory.contribute", text="Refunds take a day.", **where))

    claim = brain.show(saved["id"])
    assert (claim["files"], claim["anchors"][0]["path"]) == (["src/pay.py"], "src/pay.py")


def test_a_call_belongs_to_the_session_that_made_it(online, clone):
    named, own, stranger = (Session(clone) for _ in range(3))
    online.hook(named.start())
    online.hook(own.start())
    # The same host's session in another project.
    online.hook((elsewhere := Session(online.repository("blog"))).start())
    # Another host's session in the same folder, and the last to be at work.
    script = f"{shlex.quote(str(RECOLLECT))} hook claude-code; true"
    online.run("sh", "-c", script, stdin=json.dumps(stranger.start()))

    with bridge(online, clone) as host:

        def task(**meta):
            result = host.request("tools/call", {"name": "workspace.inspect_task", "_meta": meta})
            return json.loads(result["content"][0]["text"])["id"]

        assert task() == online.task_of(own)
        assert task(turn={"session_id": named.id}) == online.task_of(named)
        online.hook(own.end())
        online.hook(named.end())
        assert task() == online.task_of(elsewhere)
        online.hook(elsewhere.end())
        assert task() == online.task_of(stranger)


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


@pytest.fixture(params=["service", "runner"])
def demo(request, online, brain, upstream):
    if request.param == "service":
        upstream.set(streams=True)
        yield open_up(brain, url=upstream.url)
        return
    online.recollect("runner", "allow", "demo", "--command", shlex.join(upstream.command))
    with closing(RunnerProcess(online, "--name", "lab")) as runner:
        runner.start()
        yield open_up(brain, command=upstream.command, runs_on="lab")


def test_media_progress_and_cancellation_pass_through(online, clone, brain, upstream, demo):
    def use(tool, through="mcp.call"):
        arguments = {"connection": "demo", "tool": tool, "wait": 120}
        return {"name": through, "arguments": arguments, "_meta": {"progressToken": "p"}}

    half_way = {"progressToken": "p", "progress": 1, "total": 2, "message": "Half way"}
    with bridge(online, clone) as host:
        state, *blocks = host.request("tools/call", use("picture", "mcp.read"))["content"]
        assert (json.loads(state["text"])["state"], blocks) == ("succeeded", MEDIA)

        host.send(id=7, method="tools/call", params=use("count"))
        assert host.notification()["params"] == half_way
        host.send(method="notifications/cancelled", params={"requestId": 7})
        eventually(upstream.was_cancelled)
        cancelled = brain.call("call.list")["items"][0]
        assert "cancelled" in brain.call("mcp.status", id=cancelled["id"], wait=20)["message"]

        host.send(id=8, method="tools/call", params=use("count"))
        assert host.notification()["params"] == half_way
        upstream.go()
        answer = host.receive()

    assert answer["id"] == 8
    assert json.loads(answer["result"]["content"][0]["text"])["state"] == "succeeded"
    assert upstream.calls() == ["picture", "count", "count"]
