"""The share of a newcomer's questions that the first three results answer, after a snapshot.

A result answers if it comes from one of the question's files and holds one of that file's strings.
The questions are model-written. Ranking was tuned on structlog's, and fastify's are held out.
"""

import json
import tempfile
from contextlib import closing
from pathlib import Path

from memory.language.terms import fold
from tests.benchmarks.datasets import require
from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.machine import Machine

QUESTIONS = Path(__file__).with_name("newcomer_questions")
TUNING, HELD_OUT = "structlog", "fastify"
RESULTS = 3


def run(options):
    folders = {name: require(options.data, f"newcomer/{name}") for name in (TUNING, HELD_OUT)}
    with running_stack(options.keep and options.keep / "newcomer") as server:
        for name, folder in folders.items():
            brain = Brain(server, name)
            take_snapshot(server, brain, folder)
            rows = list(map(json.loads, (QUESTIONS / f"{name}.jsonl").read_text().splitlines()))
            missed = [row["question"] for row in rows if not is_answered(brain, **row)]
            answered = len(rows) - len(missed)
            print(f"{name}: {answered} of {len(rows)} answered ({answered / len(rows):.0%})")
            if name == TUNING:
                print(*(f"  missed: {question}" for question in missed), sep="\n", flush=True)


def take_snapshot(server, brain, folder):
    with tempfile.TemporaryDirectory() as home, closing(Machine(home)) as machine:
        machine.configure(server.url, brain.slug, brain.token)
        machine.git(machine.home, "clone", folder.resolve(), "clone")
        clone = machine.home / "clone"
        machine.git(clone, "remote", "set-url", "origin", f"git@git.example:acme/{brain.slug}.git")
        result = machine.recollect("snapshot", cwd=clone)
        assert result.returncode == 0, result.stderr
    server.wait_until_idle(1800)


def is_answered(brain, question, answers):
    return any(
        fold(string) in fold(item["text"])
        for item in brain("memory.recall", query=question)["items"][:RESULTS]
        for citation in item["citations"]
        for string in answers.get(citation["ref"], ())
    )
