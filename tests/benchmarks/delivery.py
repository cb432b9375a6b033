"""Real sessions in time order through the real hooks: what is in context by each prompt."""

import json
import re
import tempfile
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from uuid import uuid4

from django.utils.text import slugify

from tests.benchmarks.datasets import read_cosqa
from tests.benchmarks.real_sessions import KINDS, REPOSITORY, ratio, read_rows, read_sessions
from tests.benchmarks.stack import Brain, running_stack
from tests.plugin.machine import Machine
from tests.plugin.session import Session, context_of

CONDITIONS = ("plain", "crowded", "snapshot")
UNRELATED_CLAIMS = 1000
BATCH = 100
PROJECT = Path(__file__).parents[2]


def add_arguments(parser):
    group = parser.add_argument_group("delivery")
    group.add_argument("--only", choices=CONDITIONS, help="run one of its three conditions")
    group.add_argument(
        "--snapshot", type=Path, default=PROJECT, help="the git repository to load. Default: this"
    )


def run(options):
    print("| Brain | Helpful claims in context | Whole | Silent off topic | Bytes a prompt |")
    print("|---|---|---|---|---|")
    with running_stack() as server:
        for condition in [options.only] if options.only else CONDITIONS:
            with tempfile.TemporaryDirectory() as home, closing(Machine(home)) as machine:
                replay = HookReplay(server, machine, condition, options)
                replay.play()
            counts = replay.counts
            print(
                f"| {condition} | {ratio(counts['in context'], counts['helpful'])} "
                f"| {ratio(counts['whole'], counts['helpful'])} "
                f"| {ratio(counts['silent'], counts['off topic'])} "
                f"| {counts['bytes'] / counts['prompts']:.0f} |",
                flush=True,
            )


class HookReplay:
    """Starts, prompts, reads and edits go through the hook. The rest is posted as it would post."""

    def __init__(self, server, machine, condition, options):
        self.server, self.machine, self.data = server, machine, options.data
        self.explain = print if options.explain else lambda *words: None
        person = Brain(server, condition)
        self.agent = Brain(server, condition, "ana", agent=True)
        self.counts, self.ids, self.sessions, self.contexts = Counter(), {}, {}, {}
        self.waiting, self.touched = {}, set()
        machine.configure(server.url, condition, person.token)
        if condition == "snapshot":
            self.clone = machine.home / "clone"
            machine.git(machine.home, "clone", options.snapshot.resolve(), self.clone)
            machine.git(self.clone, "remote", "set-url", "origin", f"https://{REPOSITORY}.git")
            assert machine.recollect("snapshot", cwd=self.clone).returncode == 0
        else:
            self.clone = machine.repository(remote=f"https://{REPOSITORY}.git")
        if condition == "crowded":
            for claim in unrelated_claims(self.data):
                person("memory.contribute", repository=REPOSITORY, **claim)
        server.wait_until_idle(1800)
        machine.configure(server.url, condition, self.agent.token)

    def play(self):
        labels = {(row["session"], row["index"]): row for row in read_rows(self.data, "prompts")}
        steps = [
            (event["at"], session["path"], event)
            for session in read_sessions(self.data)
            for event in session["events"]
        ]
        claims = read_rows(self.data, "claims")
        steps += [
            (claim["at"], claim["session"], {"kind": "claim", "claim": claim}) for claim in claims
        ]
        for _, path, step in sorted(steps, key=lambda step: step[0]):
            if path not in self.sessions:
                self.sessions[path], self.contexts[path] = Session(self.clone), ""
                self.hook(path, self.sessions[path].start())
            if step["kind"] == "prompt":
                self.prompt(path, step["text"], labels.get((path, step["index"])))
            elif step.get("why") == "approved plan":
                self.prompt(path, step["text"], None)
            elif step["kind"] == "claim":
                self.contribute(path, step["claim"])
            elif step["kind"] == "edit":
                self.touch(path, step["path"], self.sessions[path].edit(step["path"], "a", "b"))
            elif step["kind"] != "host":
                self.waiting.setdefault(path, []).append(step)

    def hook(self, path, payload):
        context = context_of(self.machine.hook(payload))
        self.contexts[path] += context
        return context

    def touch(self, path, file, payload):
        """Only a session's first step on a file goes through the hook, to save time."""
        if (path, file) not in self.touched:
            self.touched.add((path, file))
            self.hook(path, payload)

    def post_waiting(self):
        """Post the replies and commands so far, after the prompts that they follow."""
        if self.machine.queued():
            self.machine.flush()
        while self.waiting:
            path, events = self.waiting.popitem()
            session = {
                "host": "claude-code",
                "id": self.sessions[path].id,
                "repository": REPOSITORY,
            }
            for event in events:
                event |= {"id": uuid4().hex, "at": datetime.now(UTC).isoformat()}
            for start in range(0, len(events), BATCH):
                self.agent("plugin.capture", session=session, events=events[start : start + BATCH])

    def contribute(self, path, claim):
        self.post_waiting()
        answer = self.agent(
            "memory.contribute",
            **{name: claim[name] for name in ("text", "applies_when", "files", "standing")},
            kind=KINDS.get(claim["kind"], claim["kind"]),
            evidence=[{"quote": item["quote"]} for item in claim["evidence"]],
            task=self.machine.task_of(self.sessions[path]),
        )
        self.ids[claim["id"]] = answer["id"][:8]
        if answer["status"] != "active":
            self.explain(answer["status"], claim["id"], answer["reason"])
        self.server.wait_until_idle(600)

    def prompt(self, path, text, label):
        session = self.sessions[path]
        self.post_waiting()
        for file in label["open_files"] if label else ():
            self.touch(path, file, session.read(file))
        added = self.hook(path, session.prompt(text))
        if label is None:
            return
        self.counts.update(prompts=1, bytes=len(added.encode()))
        if not (label["helps"] or label["related"]):
            self.counts.update({"off topic": 1, "silent": not added})
            if added:
                self.explain("off topic", json.dumps(text[:200]), added)
        for name in label["helps"]:
            short_id = self.ids.get(name, "never stored")
            is_there, is_whole = (f"{at}{short_id}" in self.contexts[path] for at in ("", "/c/"))
            self.counts.update({"helpful": 1, "in context": is_there, "whole": is_whole})
            if not is_there:
                self.explain("missed", name, json.dumps(text[:200]))


def unrelated_claims(data):
    """Yield a claim for each of CoSQA's first functions with a docstring, in a file of its own."""
    found = (
        re.match(r'(?s)def (\w+)\(.*?"""\s*([^\n"]{30,150})', source["text"])
        for source in next(read_cosqa(data)).sources
    )
    for name, summary in islice(
        dict(each.groups() for each in found if each).items(), UNRELATED_CLAIMS
    ):
        yield {
            "kind": "note",
            "text": f"`{name}` is the helper to use here: {summary}",
            "applies_when": summary.strip(),
            "files": [f"lib/{slugify(summary).partition('-')[0] or 'misc'}/{name}.py"],
        }
