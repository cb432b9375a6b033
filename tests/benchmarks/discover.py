"""How often `mcp.discover` finds the right tool among those of public MCP servers.

`DIR/tools/` holds `NAME.json` for each server, with the `tools` that it lists, and
`queries.jsonl`. The queries and their labels are model-written. Half are held out from tuning.
"""

import json
import time
from statistics import mean, median
from uuid import uuid4

from recollect_client._local.http import post_json
from tests.benchmarks.datasets import require
from tests.benchmarks.stack import Brain, running_stack


def run(options):
    folder = require(options.data, "tools")
    servers = {path.stem: json.loads(path.read_text())["tools"] for path in folder.glob("*.json")}
    queries = list(map(json.loads, (folder / "queries.jsonl").read_text().splitlines()))
    print(f"{sum(map(len, servers.values()))} tools of {len(servers)} servers")
    for label, model in (("With the model", None), ("Keywords alone", "off")):
        with running_stack(RECOLLECT_EMBEDDING_MODEL=model) as server:
            brain = Brain(server, "discover", server.owner_username)
            connect(brain, servers, server.owner_username)
            server.wait_until_idle(600)
            for split in ("tuning", "held_out"):
                chosen = [each for each in queries if each["split"] == split]
                figures = measure(server, brain, chosen)
                print(f"{label}, {split}: {figures}", flush=True)


def connect(brain, servers, user):
    """Play a runner that lists each server's tools, and approve them."""
    for name in servers:
        brain("connection.create", name=name, command=name)
    instance = str(uuid4())
    brain("runner.hello", instance=instance)
    for name, tools in servers.items():
        brain("runner.report", instance=instance, connection=name, version=1, tools=tools)
        brain("connection.approve", name=name)
        brain("group.grant", group=name, user=user, right="use")


def discover(server, brain, query):
    """Return the text that a model gets."""
    params = {"name": "mcp.discover", "arguments": {"query": query}}
    reply = post_json(
        f"{server.url}/api/brains/{brain.slug}/mcp/agent?results=text",
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
        timeout=60,
        headers={"Authorization": f"Bearer {brain.token}"},
    )
    return reply["result"]["content"][0]["text"]


def measure(server, brain, queries):
    hits, times, sizes = [], [], []
    for query in queries:
        started = time.perf_counter()
        text = discover(server, brain, query["query"])
        times.append(1000 * (time.perf_counter() - started))
        sizes.append(len(text.encode()))
        answer = json.loads(text) if text.startswith("{") else {"items": []}
        names = [f"{tool['connection']}.{tool['tool']}" for tool in answer["items"]]
        hits.append([name in query["tools"] for name in names + answer.get("more", [])])
    first, five, twenty = (mean(any(each[:top]) for each in hits) for top in (1, 5, 20))
    return (
        f"first {first:.0%}, in five {five:.0%}, in twenty {twenty:.0%} of {len(queries)} queries; "
        f"median {median(times):.0f} ms and {median(sizes):,.0f} bytes for a model"
    )
