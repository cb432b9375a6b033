"""How often `mcp.discover` finds the right tool among those of public MCP servers.

`DIR/tools/NAME.json` holds each server's answer to `tools/list`. The queries and their labels are
model-written, and half are held out from tuning.
"""

import json
import time
from pathlib import Path
from statistics import mean, median
from uuid import uuid4

from recollect_client._local.http import post_json
from tests.benchmarks.datasets import require
from tests.benchmarks.stack import Brain, running_stack

QUERIES = Path(__file__).with_name("tool_queries.jsonl")
SERVERS = {
    # From npm.
    "chrome-devtools": "chrome-devtools-mcp@1.13.0",
    "circleci": "@circleci/mcp-server-circleci@0.20.0",
    "filesystem": "@modelcontextprotocol/server-filesystem@2026.8.31",
    "firecrawl": "firecrawl-mcp@3.22.2",
    "github": "@modelcontextprotocol/server-github@2025.4.8",
    "gitlab": "@modelcontextprotocol/server-gitlab@2025.4.25",
    "google-maps": "@modelcontextprotocol/server-google-maps@0.6.2",
    "hubspot": "@hubspot/mcp-server@0.4.0",
    "mapbox": "@mapbox/mcp-server@0.2.0",
    "memory": "@modelcontextprotocol/server-memory@2026.8.31",
    "notion": "@notionhq/notion-mcp-server@2.5.2",
    "playwright": "@playwright/mcp@0.0.86",
    "sentry": "@sentry/mcp-server@0.36.0",
    "slack": "@modelcontextprotocol/server-slack@2025.4.25",
    # From PyPI.
    "atlassian": "mcp-atlassian==0.23.1, with TOOLSETS=all",
    "elevenlabs": "elevenlabs-mcp==0.12.2",
    "git": "mcp-server-git==2026.10.19",
    "grafana": "mcp-grafana==2.1.1",
    "redis": "redis-mcp-server==0.5.1",
}


def run(options):
    files = {name: require(options.data, f"tools/{name}.json") for name in SERVERS}
    servers = {name: json.loads(file.read_text())["tools"] for name, file in files.items()}
    queries = list(map(json.loads, QUERIES.read_text().splitlines()))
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
