"""Real things for generated requests to name, so that they get past 404."""

import base64
from uuid import uuid4

from recollect_client._shared.upstream.model import fingerprint
from tests.support.runners import ECHO
from tests.support.upstreams import open_up

TEAMMATE = "teammate"
REMOTE = "git.example/acme/shop"
SKILL = "---\nname: {}\ndescription: How we release.\n---\n{}"


def populate(brain, family, upstream):
    """Return values by `operation:field`, `family:field` or `field`."""
    tag = uuid4().hex[:8]
    known = {
        "task": [brain.call("workspace.start_task")["id"]],
        "user": [TEAMMATE],
        "repository": [REMOTE],
    }
    if family in ("group", "connection", "mcp", "call"):
        return known | _tools(brain, tag, upstream)
    if family == "runner":
        return known | _runner(brain, tag, upstream)
    if family in ("memory", "source", "page", "topic", "tree", "skills", "coordination", "plugin"):
        return known | _knowledge(brain, tag, *known["task"])
    return known


def _knowledge(brain, tag, task):
    call = brain.call

    def made(operation, **arguments):
        return call(operation, **arguments)["id"]

    other_task = made("workspace.start_task")
    text = f"Invoices of {tag} round half-even."
    source = made("source.import", title=tag, text=text)
    typed = {"subject": tag, "predicate": call("memory.predicates")["items"][0]["name"]}
    claims = [
        made("memory.contribute", text=text, evidence=[{"source": source, "quote": text}]),
        made("memory.contribute", text=f"Tag {tag}, then push.", kind="procedure"),
        made("memory.contribute", text=f"{tag} has the value 1.", value="1", **typed),
        made("memory.contribute", text=f"Nobody owns {tag}.", repository=REMOTE),
    ]
    call("memory.withdraw", id=claims[-1], reason="Wrong")
    pages = [made("page.create", title=f"{tag} {n}", text=f"[[{tag} 0]]") for n in range(3)]
    call("page.update", id=pages[0], base_revision=1, text="# Later")
    for step in ("Tag.", "Tag, then push."):
        call("skills.publish", files={"SKILL.md": SKILL.format(tag, step), "a.txt": step})
    call("skills.draft", claim=claims[1], name=f"draft-{tag}")
    peer = made("coordination.announce", task=other_task)
    own_presence = made("coordination.announce", task=task)
    trees = [{"folder_key": tag}, {"repository": REMOTE}]
    return {
        "source": [source],
        "quote": [text],
        "revision": [1, 2],
        "base_revision": [1, 2, 3],
        "path": ["a.txt", "src/app.py", "notes.md"],
        "filename": ["a.md", "a.txt", "a.csv", "a.html"],
        "content_base64": [base64.b64encode(text.encode()).decode()],
        "query": [text, "src/app.py"],
        "predicate": [typed["predicate"]],
        "subject": [tag],
        "claim": claims,
        "replaces": claims,
        "memory:id": claims,
        "memory.graph_explore:node": [*claims, source],
        "memory.graph_path:start": claims,
        "memory.graph_path:end": [source],
        "source:id": [source],
        "page:id": pages,
        "page:parent": pages,
        "tree:id": [made("tree.open", **tree) for tree in trees],
        "skills:name": [tag, f"draft-{tag}"],
        "skills:files": [{"SKILL.md": SKILL.format(tag, "Push.")}],
        "coordination:to": [peer],
        "coordination:id": [made("coordination.send", to=own_presence, text="Hi", task=other_task)],
    }


def _tools(brain, tag, upstream):
    open_up(brain, tag, url=upstream.url)
    brain.call("group.create", group=f"empty-{tag}")
    finished = brain.call("mcp.call", connection=tag, tool="echo", arguments={"text": "hello"})
    return {
        "group": [tag, f"empty-{tag}"],
        "group.create:group": [f"new-{tag}"],
        "connection": [tag],
        "name": [tag],
        "connection.create:name": [f"{tag}-{n}" for n in range(20)],
        "tools": [["echo"]],
        "tool": ["echo"],
        "arguments": [{"text": "hello"}],
        "id": [finished["id"]],
    }


def _runner(brain, tag, upstream):
    """This process plays the runner, and starts nothing."""
    call, runner = brain.call, {"instance": str(uuid4())}
    call("connection.create", name=tag, command=upstream.command)
    call("runner.hello", **runner)
    call("runner.report", connection=tag, version=1, tools=[ECHO], **runner)
    call("connection.approve", name=tag)
    call("group.grant", group=tag, user="owner", right="use")
    call("mcp.call", connection=tag, tool="echo", wait=0)
    (order,) = call("runner.poll", **runner)["calls"]
    return {
        "connection": [tag],
        "id": [order["id"]],
        "runner.remove:id": [each["id"] for each in call("runner.list")["items"]],
        "fence": [order["fence"]],
        "digest": [fingerprint(ECHO)],
        "instance": [runner["instance"]],
    }
