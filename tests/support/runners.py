"""A runner's side of the protocol, played step by step in process."""

from uuid import uuid4

from recollect_client._shared.upstream.model import fingerprint

ECHO = {"name": "echo", "inputSchema": {"type": "object"}}
LOOK = {
    "name": "look",
    "inputSchema": {"type": "object", "properties": {"project": {}, "text": {}}},
    "annotations": {"readOnlyHint": True},
}
DONE = {"state": "succeeded", "result": {"content": [{"type": "text", "text": "done"}]}}


class PlayedRunner:
    def __init__(self, person, name="lab"):
        self.caller, self.name = person.token(kind="runner"), name
        self.restart()

    def __call__(self, verb, **arguments):
        return self.caller(f"runner.{verb}", instance=self.instance, **arguments)

    def restart(self):
        self.instance = str(uuid4())
        self("hello", name=self.name)

    def offer(self, *tools, connection="demo", version=1):
        self("report", connection=connection, version=version, tools=tools)

    def claim(self):
        return self("poll")["calls"]

    def start(self, order, tool=ECHO):
        return self("start", id=order["id"], fence=order["fence"], digest=fingerprint(tool))

    def finish(self, order, outcome=DONE):
        self("finish", id=order["id"], fence=order["fence"], **outcome)


def connect_demo(manager, *tools, **more):
    """The connection `demo`, in the group `demo`, approved, and served by the runner `lab`."""
    runner = PlayedRunner(manager)
    runners = manager.brain.runners
    # Otherwise the call would wait for this very thread to list the tools.
    seen_at = runners.get().seen_at
    runners.update(seen_at=seen_at.replace(year=2000))
    manager.api("connection.create", name="demo", command="demo", runs_on="lab", **more)
    runners.update(seen_at=seen_at)
    runner.offer(*tools or [ECHO])
    manager.api("connection.approve", name="demo")
    return runner
