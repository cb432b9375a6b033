"""A governed call on the service and through a runner, against the same call made directly."""

import shlex
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.machine import Machine
from tests.support.upstreams import HttpProcess, RunnerProcess, Upstream

ROUNDS, WARM_UP_ROUNDS = 200, 20
ARGUMENTS = {"text": "Hello"}
TARGETS = {"service": 30, "lab": 150}


def run(options):
    with ExitStack() as stack:
        server = stack.enter_context(running_stack(RECOLLECT_EMBEDDING_MODEL="off"))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        http = stack.enter_context(closing(HttpProcess()))
        http.ensure_running()
        upstream, machine = Upstream(folder / "upstream", http.port), Machine(folder / "home")
        brain = Brain(server, "tools", server.owner_username)
        machine.configure(server.url, brain.slug, brain.token)
        machine.recollect("runner", "allow", "lab", "--command", shlex.join(upstream.command))
        stack.enter_context(closing(RunnerProcess(machine, "--name", "lab"))).start()
        brain(
            "connection.create", name="service", url=upstream.url, credential={"secret": "a secret"}
        )
        brain("connection.create", name="lab", command=upstream.command, runs_on="lab")
        portal = stack.enter_context(start_blocking_portal())
        stdio = StdioServerParameters(command=upstream.command[0], args=upstream.command[1:])
        direct = {}
        for place, target in (("service", upstream.url), ("lab", stdio)):
            brain("connection.approve", name=place)
            brain("group.grant", group=place, user=server.owner_username, right="use")
            direct[place] = stack.enter_context(portal.wrap_async_context_manager(Client(target)))
        times = measure(brain, portal, direct)
    print(f"p50 of {ROUNDS} calls, taking turns")
    for place, target in TARGETS.items():
        bare, governed = (
            median(times[place, way][WARM_UP_ROUNDS:]) for way in ("direct", "governed")
        )
        where = "On the service" if place == "service" else "Through a runner"
        added = f"adds {governed - bare:.1f} ms (target: {target})"
        print(f"{where:<18}{governed:6.1f} ms, direct {bare:4.1f} ms, {added}")


def measure(brain, portal, direct):
    times = defaultdict(list)
    # One place after the other, or a runner's next poll would be timed with the service's call.
    for place, client in direct.items():
        for number in range(WARM_UP_ROUNDS + ROUNDS):
            started = time.perf_counter()
            portal.call(client.call_tool, "echo", ARGUMENTS)
            between = time.perf_counter()
            answer = brain(
                "mcp.call",
                connection=place,
                tool="echo",
                arguments=ARGUMENTS,
                request_id=f"{place}{number}",
            )
            times[place, "governed"].append(1000 * (time.perf_counter() - between))
            times[place, "direct"].append(1000 * (between - started))
            assert answer["state"] == "succeeded", answer
    return times
