"""Many agents at work in one large Brain: errors, recall's delay beside its idle one, memory."""

import json
import random
import tempfile
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from itertools import cycle
from pathlib import Path
from statistics import mean, quantiles
from uuid import uuid4

import psutil

from recollect_client._hook.run import _WAIT_SECONDS
from recollect_client._local.uploader import _REQUEST_SECONDS
from tests.benchmarks.bulk import copy_home
from tests.benchmarks.memory_use import megabytes
from tests.benchmarks.speed import fill, in_milliseconds, stored_and_spare_sentences
from tests.benchmarks.stack import running_stack
from tests.support.server import remove_database
from tests.support.sessions import SHOP, edit, fails, passes, prompt, reply

TURN_SECONDS = 5
TURNS = 24
IDLE_PROMPTS = 300
CATCH_UP_SECONDS = 600
RECALL = "recall"
# A later answer is a failure, since the plugin has given up by then.
DEADLINES = {"plugin.context": _WAIT_SECONDS, "plugin.capture": _REQUEST_SECONDS}


class Calls:
    """Makes requests as hooks do, each on a new connection, and keeps their times and failures."""

    def __init__(self, port, slug):
        self._port, self._slug = port, slug
        self.seconds, self.failures = defaultdict(list), []
        self.answers = defaultdict(list)

    def make(self, label, token, operation, **arguments):
        path = f"/api/brains/{self._slug}/{operation.replace('.', '/')}"
        body, began = json.dumps(arguments).encode(), time.perf_counter()
        with closing(HTTPConnection("127.0.0.1", self._port, timeout=30)) as connection:
            try:
                connection.request("POST", path, body, {"Authorization": f"Bearer {token}"})
                response = connection.getresponse()
                answer = response.read()
                if response.status == 200:
                    self.answers[label].append(json.loads(answer))
                else:
                    self.failures.append(f"{label}: status {response.status}")
            except (OSError, HTTPException) as error:
                self.failures.append(f"{label}: {type(error).__name__}")
        self.seconds[label].append(seconds := time.perf_counter() - began)
        if seconds > DEADLINES[operation]:
            self.failures.append(f"{label}: too late")


class Agent:
    """One user's session. It fails, edits and passes in turn, which keeps its handover new."""

    def __init__(self, calls, token, sentences):
        self._calls, self._token, self._sentences = calls, token, sentences
        self._session = {"host": "claude-code", "id": str(uuid4()), "repository": SHOP}
        self._queued = deque()
        self._ask("session start", "session_start", source="startup")

    def recall(self):
        self._ask(RECALL, "prompt", prompt=(text := next(self._sentences)))
        return text

    def work(self, start, first_step):
        with ThreadPoolExecutor(1) as uploader:

            def capture(event):
                at = datetime.now(UTC).isoformat()
                self._queued.append({"id": uuid4().hex, "at": at, **event})
                uploader.submit(self._upload)

            for turn in range(TURNS):
                began = start + turn * TURN_SECONDS
                _sleep_until(began)
                capture(prompt(self.recall()))
                _sleep_until(began + TURN_SECONDS / 3)
                capture(self._use_tool(first_step + turn))
                _sleep_until(began + TURN_SECONDS * 2 / 3)
                capture(reply(next(self._sentences)))

    def _use_tool(self, turn):
        name = f"part_{self._session['id'][:8]}_{turn // 3}"
        command, path = f"pytest tests/test_{name}.py", f"shop/{name}.py"
        if turn % 3 == 0:
            output = f"FAILED tests/test_{name}.py\nValueError: {next(self._sentences)}"
            self._ask("recall for an error", "command_failed", command=command, output=output)
            return fails(command, output)
        if turn % 3 == 1:
            self._ask("announcing an edit", "file_edit", paths=[path])
            return edit(path, f"limit = {turn}", f"limit = {turn + 1}")
        return passes(command, "1 passed")

    def _ask(self, label, event, **arguments):
        self._calls.make(
            label, self._token, "plugin.context", session=self._session, event=event, **arguments
        )

    def _upload(self):
        """As the plugin does: beside the prompts, and all that has queued since the last upload."""
        if events := [self._queued.popleft() for _ in range(len(self._queued))]:
            self._calls.make(
                "capture", self._token, "plugin.capture", session=self._session, events=events
            )


def add_arguments(parser):
    parser.add_argument_group("load").add_argument(
        "--agents", type=int, nargs="+", default=[50, 150], help="how many work at once, in turn"
    )


def run(options):
    stored, spare = stored_and_spare_sentences(spare=15_000)
    random.Random(0).shuffle(spare)
    with tempfile.TemporaryDirectory() as folder:
        filled = (options.keep or Path(folder)).absolute() / str(len(stored))
        with running_stack(filled) as server:
            slug = fill(server, stored).slug
        for agents in options.agents:
            # A copy, so that no round meets the sessions or the memory use of an earlier one.
            copy_home(filled, home := Path(folder, str(agents)))
            with running_stack(home) as server:
                _measure(server, slug, agents, cycle(spare))
            remove_database(home)
        if not options.keep:
            remove_database(filled)


def _measure(server, slug, count, sentences):
    tokens = _agent_tokens(server, slug, count)
    # The first round warms the caches, so that the idle figure is not flattered by a cold one.
    for _ in range(2):
        idle = Calls(server.port, slug)
        agents = cycle([Agent(idle, token, sentences) for token in tokens])
        for _ in range(IDLE_PROMPTS):
            next(agents).recall()
    busy = Calls(server.port, slug)
    working = [Agent(busy, token, sentences) for token in tokens]
    before = _processor_seconds(server)
    peak = _work_together(working, server)
    during, began = _processor_seconds(server) - before, time.monotonic()
    while server.health()["pending_jobs"] and time.monotonic() < began + CATCH_UP_SECONDS:
        peak = max(peak, megabytes(server.process.pid))
        time.sleep(3)
    server.wait_until_idle(1)
    _report(count, idle, busy, peak, catching_up=time.monotonic() - began)
    for name, seconds in (("under load", during), ("in all", _processor_seconds(server) - before)):
        print(f"Processor seconds {name}:", {k: round(v) for k, v in sorted(seconds.items())})


def _processor_seconds(server):
    """Return what each part of the stack, and this benchmark, has used so far."""
    used = Counter(benchmark=time.process_time())
    for process in psutil.Process(server.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            role = next((r for r in ("web", "worker") if r in process.cmdline()), "database")
            used[role] += sum(process.cpu_times()[:4])
    return used


def _agent_tokens(server, slug, count):
    script = (
        "from django.core.management import call_command\n"
        f"for n in range({count}): "
        f"call_command('issue_token', f'agent-{{n}}', {slug!r}, '--create', '--agent')"
    )
    lines = server.manage("shell", "-c", script).splitlines()
    return [line for line in lines if line.startswith("rcl_")]


def _work_together(agents, server):
    """Return the server's peak memory. Agents start at random, so some prompts coincide."""
    offsets, start = random.Random(0), time.monotonic() + 1
    with ThreadPoolExecutor(len(agents)) as threads:
        running = [
            threads.submit(agent.work, start + offsets.uniform(0, TURN_SECONDS), number % 3)
            for number, agent in enumerate(agents)
        ]
        peak = 0
        while not all(each.done() for each in running):
            peak = max(peak, megabytes(server.process.pid))
            time.sleep(5)  # A sample is slow, and shares the processors with the server.
    for each in running:
        each.result()
    return peak


def _sleep_until(moment):
    time.sleep(max(0, moment - time.monotonic()))


def _report(count, idle, busy, peak, *, catching_up):
    print(f"{count} agents for {TURNS * TURN_SECONDS} s")
    print(f"  Idle, {len(idle.seconds[RECALL])} x recall: {in_milliseconds(idle.seconds[RECALL])}")
    for label, seconds in busy.seconds.items():
        print(f"  {len(seconds)} x {label}: {in_milliseconds(seconds)}, most {max(seconds):.2f} s")
    p95_idle, p95_busy = (quantiles(calls.seconds[RECALL], n=20)[-1] for calls in (idle, busy))
    print(f"Recall's p95 is {p95_busy / p95_idle:.2f} times its idle p95")
    idle_share, busy_share = (
        mean(bool(answer["context"]) for answer in calls.answers[RECALL]) for calls in (idle, busy)
    )
    print(f"Recalls that found something: {idle_share:.0%} when idle, {busy_share:.0%} under load")
    captures = busy.answers["capture"]
    print(f"Events accepted: {sum(each['accepted'] for each in captures)} of {count * TURNS * 3}")
    failures = Counter(idle.failures + busy.failures)
    failures.update(rejection["reason"] for each in captures for rejection in each["rejected"])
    print(f"Errors, refusals and late answers: {dict(failures) or 'none'}")
    print(f"Peak memory of the whole stack: {peak:.0f} MB")
    print(f"Learning and indexing had caught up {catching_up:.1f} s after the last request")
