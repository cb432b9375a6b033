"""`codex exec` has nobody to ask, so it runs only the tools that are annotated as read-only."""

from tests.e2e.hosts import CODEX
from tests.support.mcp_server import PIXEL
from tests.support.upstreams import open_up


def test_codex_exec_runs_a_read_only_tool_and_sees_its_image(team, new_developer, upstream):
    alice = new_developer("alice", CODEX)
    open_up(team, url=upstream.url, user="alice")
    echo = {"connection": "demo", "tool": "echo", "arguments": {"text": "a"}}

    seen = alice.ask(
        "Look at the picture",
        CODEX.call("mcp.read", connection="demo", tool="picture"),
        CODEX.call("mcp.read", **echo),
        CODEX.call("mcp.call", **echo),
    )[-1]

    assert upstream.calls() == ["picture"]
    assert (seen.count("A green dot"), seen.count("data:image/")) == (1, 1)
    assert seen.count(PIXEL) <= 1
    assert "file:///dot.png" in seen
    assert "not approved as read-only" in seen
    assert CODEX.refusal in seen
