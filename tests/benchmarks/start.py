"""A management command's processor time, against a bare Django project's and another release's."""

import os
import resource
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

from config.launcher.postgres import embedded_database
from tests.support.server import RECOLLECT, remove_database

ROUNDS = 7
BARE, OURS, RELEASE = "A bare Django project's check", "issue_token", "The release's issue_token"


def add_arguments(parser):
    purpose = "another checkout, installed in its .venv, which `start` also measures"
    parser.add_argument("--release", type=Path, metavar="DIR", help=purpose)


def run(options):
    with ExitStack() as stack:
        commands = {
            BARE: stack.enter_context(bare_project()),
            OURS: stack.enter_context(installation(RECOLLECT)),
        }
        if options.release:
            program = options.release.resolve() / ".venv/bin/recollect"
            commands[RELEASE] = stack.enter_context(installation(program))
        times = defaultdict(list)
        # They take turns, so that a busy spell slows each alike. The first round writes bytecode.
        for _ in range(1 + ROUNDS):
            for name, command in commands.items():
                times[name].append(command())
    report({name: median(samples[1:]) for name, samples in times.items()})


@contextmanager
def bare_project():
    """Yield a function that times `manage.py check` in what `startproject` makes."""
    with tempfile.TemporaryDirectory() as folder:
        python = partial(processor_seconds, folder, sys.executable)
        python("-m", "django", "startproject", "bare", ".")
        yield partial(python, "manage.py", "check")


@contextmanager
def installation(program):
    """Yield a function that times `issue_token`, with the database running as under a server."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        manage = partial(processor_seconds, home, program, "manage")
        try:
            manage("migrate")
            with embedded_database(home):
                yield partial(manage, "issue_token", "benchmark", "shop", "--create")
        finally:
            remove_database(home)


def processor_seconds(folder, *command):
    """Run a command, and return its user and system time."""
    env = {"PATH": os.defpath, "HOME": str(folder), "RECOLLECT_HOME": str(folder)}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, env=env, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime - before.ru_utime) + (after.ru_stime - before.ru_stime)


def report(medians):
    print(f"Processor time, as the p50 of {ROUNDS} runs, and its ratio to the bare project's")
    for name, seconds in medians.items():
        print(f"{name:<32}{seconds:5.2f} s{seconds / medians[BARE]:6.2f}")
    if RELEASE in medians:
        print(f"issue_token takes {medians[OURS] / medians[RELEASE]:.2f} of the release's time.")
