"""Time and peak memory of indexing Django's installed source, and every tenth file of it."""

import json
import shutil
import subprocess
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import django
import psutil

from tests.benchmarks.memory_use import megabytes
from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.machine import Machine
from tests.support.server import RECOLLECT

# Translations repeat the same messages in a hundred languages.
LEFT_OUT = {"locale", "__pycache__"}


def run(options):
    root = Path(django.__file__).parent
    files = sorted(p for p in root.rglob("*") if p.is_file() and LEFT_OUT.isdisjoint(p.parts))
    results = [_measure(root, files[::step]) for step in (10, 1)]
    for name in results[0]:
        tenth, whole = (result[name] for result in results)
        print(f"{name:<34}{tenth:10,.1f}{whole:10,.1f}{whole / tenth:8.1f} times")


def _measure(root, files):
    """With the model off: `scale` measures the rate at which vectors follow."""
    with (
        running_stack(RECOLLECT_EMBEDDING_MODEL="off") as server,
        tempfile.TemporaryDirectory() as home,
        closing(Machine(home)) as machine,
    ):
        folder = machine.repository("django")
        for file in files:
            copy = folder / "django" / file.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        machine.git(folder, "add", "--all")
        machine.git(folder, "commit", "--message", "Add Django")
        brain = Brain(server, "import")
        machine.configure(server.url, brain.slug, brain.token)
        result = {"Files": len(files), "MB": sum(file.stat().st_size for file in files) / 1e6}
        index = ["index", ".", "--brain", brain.slug]
        for name, command in (("index", index), ("index again", index), ("snapshot", ["snapshot"])):
            seconds, client, stack = _watch(server, machine, folder, command)
            result[f"{name}: seconds"] = seconds
            if name == "index":
                result["index: passages"] = brain("source.stats")["passages"]
            if name != "index again":
                result |= {f"{name}: client's peak MB": client, f"{name}: server's peak MB": stack}
        return result


def _watch(server, machine, folder, command):
    """Memory is sampled as PSS. The server's counts its worker, converters and database."""
    began, peaks = time.perf_counter(), [0, 0]
    with tempfile.TemporaryFile() as output:
        client = psutil.Popen(
            [RECOLLECT, *command, "--json"], env=machine.env, cwd=folder, stdout=output
        )
        while client.poll() is None:
            sizes = (megabytes(each) for each in (client.pid, server.process.pid))
            peaks = list(map(max, peaks, sizes))
            with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
                client.wait(0.25)
        output.seek(0)
        assert "error" not in json.load(output).get("items", [{}])[0]
    return time.perf_counter() - began, *peaks
