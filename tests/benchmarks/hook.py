"""The prompt hook's whole process, against a Python start plus one recall over HTTP."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from statistics import median

from tests.benchmarks.datasets import read_locomo
from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.machine import Machine
from tests.plugin.session import Session, context_of
from tests.support.server import RECOLLECT

ROUNDS = 60
WARM_UP_ROUNDS = 3
START, RECALL = "Python start", "memory.recall"


def run(options):
    collection = next(read_locomo(options.data))
    with (
        running_stack() as server,
        tempfile.TemporaryDirectory() as home,
        closing(Machine(home)) as machine,
    ):
        brain = Brain(server, collection.name)
        for source in collection.sources:
            brain("source.import", **source)
        server.wait_until_idle(1800)
        machine.configure(server.url, brain.slug, brain.token)
        queries = [query for query, _ in collection.questions[: WARM_UP_ROUNDS + ROUNDS]]
        times = measure(server, brain, machine, queries)
    report({name: median(samples[WARM_UP_ROUNDS:]) for name, samples in times.items()})


def measure(server, brain, machine, queries):
    """Take turns, so that a busy spell slows every measure alike."""
    hooks = {
        "Hook, as the plugin runs it": ["sh", "-c", installed_command(machine)],
        "recollect hook claude-code": [RECOLLECT, "hook", "claude-code"],
    }
    clone = machine.repository()
    times = defaultdict(list)

    def timed(name, action, *arguments, **options):
        started = time.perf_counter()
        result = action(*arguments, **options)
        times[name].append(1000 * (time.perf_counter() - started))
        return result

    answered = 0
    for query in queries:
        timed(START, machine.run, sys.executable, "-c", "pass")
        timed(RECALL, brain, "memory.recall", query=query)
        for name, command in hooks.items():
            # A new session, because one that has had a memory does not get it again.
            session = Session(clone)
            machine.run(*command, stdin=json.dumps(session.start()))
            machine.settle()
            server.wait_until_idle()
            payload = json.dumps(session.prompt(query))
            answer = json.loads(timed(name, machine.run, *command, stdin=payload).stdout or "{}")
            assert "systemMessage" not in answer, answer
            answered += bool(context_of(answer))
            # Between two real prompts there is time for the upload.
            machine.settle()
            server.wait_until_idle()
    assert answered, "No hook recalled anything."
    return times


def installed_command(machine):
    machine.recollect("connect")
    manifest = machine.client_folder / "marketplace/recollect/hooks/hooks.json"
    hooks = json.loads(manifest.read_text())["hooks"]
    return hooks["UserPromptSubmit"][0]["hooks"][0]["command"]


def report(medians):
    floor = medians[START] + medians[RECALL]
    print(f"p50 of {ROUNDS} runs, and its ratio to a start plus a recall (target: at most 2)")
    for name, milliseconds in medians.items():
        ratio = "" if name in (START, RECALL) else f"{milliseconds / floor:6.2f}"
        print(f"{name:<28}{milliseconds:6.1f} ms{ratio}")
