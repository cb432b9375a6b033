"""Each kind of hook in a Brain of 20,000 claims, beside one of 2,000.

Both are copies of the 100,000 passages of `scale`, some of which become claims: see `add_claims`.
Each has had as many sessions as it has claims. No claim is limited to a repository, so every
hook has them all in scope.
"""

from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle
from statistics import median

from tests.benchmarks.bulk import add_claims, add_receipts, database_of
from tests.benchmarks.million import SLUG, running_copy, small_brain
from tests.benchmarks.speed import (
    in_milliseconds,
    short_and_long_prompts,
    stored_and_spare_sentences,
    timed,
)
from tests.benchmarks.stack import Brain

CLAIMS = (2_000, 20_000)
SESSIONS = 60
FIRST_CLAIM = "The staging queue is named heron."
COMMANDS = ("pytest -x", "git push", "make test", "npm run build", "python manage.py migrate", "ls")
FAILURES = (
    "ModuleNotFoundError: No module named 'yaml'",
    "TypeError: unsupported operand type(s) for +: 'int' and 'str'",
    "fatal: refusing to merge unrelated histories",
)


def run(options):
    _, spare = stored_and_spare_sentences(spare=2000)
    prompts = short_and_long_prompts(options.data, spare)["Short prompts"][:SESSIONS]
    with small_brain(options.keep) as (original, scratch), ExitStack() as stack:
        brains = []
        for count in CLAIMS:
            (folder := scratch / f"{count}-claims").mkdir()
            brains.append(_with_claims(stack.enter_context(running_copy(original, folder)), count))
        _report(measure(brains, prompts, spare))


def _with_claims(server, count):
    brain = Brain(server, SLUG, server.owner_username)
    _contribute(brain, FIRST_CLAIM)
    server.wait_until_idle()
    brain("memory.recall", query=FIRST_CLAIM, task=brain("workspace.start_task")["id"], limit=1)
    with database_of(server.home) as db:
        add_claims(db, count)
        add_receipts(db, sessions=count)
    return brain


def _contribute(brain, text):
    source = brain("source.import", title="Notes", text=text)["id"]
    return timed(
        brain, "memory.contribute", text=text, evidence=[{"source": source, "quote": text}]
    )


def measure(brains, prompts, sentences):
    """The two take turns, hook by hook, so that both meet the same machine."""
    times = defaultdict(list)
    work = zip(prompts, cycle(COMMANDS), cycle(FAILURES))
    for number, (prompt, command, output) in enumerate(work):
        session = {"host": "claude-code", "id": f"session-{number}"}
        hooks = {
            "session_start": {},
            "prompt": {"prompt": prompt},
            "file_read": {"paths": [f"shop/part_{number}/views.py"]},
            "command": {"command": command},
            "command_failed": {"command": command, "output": output},
        }
        for event, fields in hooks.items():
            ask = {"session": session, "event": event, **fields}
            times[event].append([timed(brain, "plugin.context", **ask)[1] for brain in brains])
    # Last, so that the jobs which follow it do not slow the hooks.
    for text in sentences[:SESSIONS]:
        times["memory.contribute"].append([_contribute(brain, text)[1] for brain in brains])
    return times


def _report(times):
    for name, pairs in times.items():
        few, many = zip(*pairs, strict=True)
        print(name)
        for count, seconds in zip(CLAIMS, (few, many), strict=True):
            print(f"  {count:,} claims: {in_milliseconds(seconds)}")
        print(f"  Ratio of the medians: {median(many) / median(few):.2f}", flush=True)
