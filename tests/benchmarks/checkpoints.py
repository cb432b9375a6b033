"""The shipped checkpoint text, at the points of real sessions where it would fire.

The first run writes a question for each checkpoint into `--answers DIR`. A model that has seen
only the session's earlier questions answers each beside it, as JSON: a list of the arguments of
memory.contribute. The next run sends those answers through the server.
"""

import json
from collections import Counter
from pathlib import Path

from recollect_client._shared.checkpoints import CHECKPOINT
from tests.benchmarks.real_sessions import Replay, ratio, read_rows, read_sessions, stretches_of
from tests.benchmarks.stack import Brain, running_stack

_SPEAKERS = {"prompt": "USER", "reply": "YOU", "tool": "HOST"}


def add_arguments(parser):
    group = parser.add_argument_group("checkpoints")
    group.add_argument("--answers", type=Path, help="the folder of questions, answers and labels")


def run(options):
    stretches = [list(stretches_of(session)) for session in read_sessions(options.data)]
    print(f"Checkpoints for each session: {ratio(sum(map(len, stretches)), len(stretches))}")
    if not (folder := options.answers):
        return
    folder.mkdir(parents=True, exist_ok=True)
    named = [
        {f"{number:02}-{count}": events for count, events in enumerate(session, 1)}
        for number, session in enumerate(stretches, 1)
    ]
    questions = {name: events for session in named for name, events in session.items()}
    if unanswered := [name for name in questions if not (folder / f"{name}.json").exists()]:
        for name in unanswered:
            text = "\n\n".join([*map(describe, questions[name]), CHECKPOINT])
            (folder / f"{name}.txt").write_text(text)
        print(f"{len(unanswered)} questions in {folder} wait for an answer.")
        return
    claims = contribute_answers(named, folder)
    (folder / "claims.jsonl").write_text("".join(f"{json.dumps(claim)}\n" for claim in claims))
    active = {claim["id"] for claim in claims if claim["status"] == "active"}
    print(f"Claims that are active at the first try: {ratio(len(active), len(claims))}")
    print(dict(Counter(claim["reason_code"] or claim["basis"] for claim in claims)))
    if (folder / "labels.jsonl").exists():
        report(folder / "labels.jsonl", active, len(read_rows(options.data, "claims")))


def describe(event):
    if event["kind"] == "edit":
        return f"[You edited {event['path']}]"
    if event["kind"] == "command":
        outcome = "passed" if event["ok"] else "failed"
        return f"[You ran a command, which {outcome}]\n$ {event['command']}\n{event['text']}"
    return f"[{_SPEAKERS[event['kind']]}]\n{event['text'].strip()}"


def contribute_answers(sessions, folder):
    claims = []
    with running_stack(RECOLLECT_EMBEDDING_MODEL="off") as server:
        agent = Brain(server, "team", "ana", agent=True)
        for session in sessions:
            replay = Replay(agent)
            for name, events in session.items():
                replay.post(events)
                written = json.loads((folder / f"{name}.json").read_text())
                for number, claim in enumerate(written, 1):
                    answer = replay.contribute({"files": [], "standing": False} | claim)
                    outcome = {
                        key: answer[key] for key in ("status", "reason_code", "basis", "mend")
                    }
                    claims.append({"id": f"{name}-{number}"} | claim | outcome)
    return claims


def report(path, active, references):
    """A label is {"id", "worth_keeping", "finds": [the reference claims that it states]}."""
    labels = list(map(json.loads, path.read_text().splitlines()))
    print("| Claims | Worth keeping | Reference claims found |\n|---|---|---|")
    for name, rows in (("Written", labels), ("Active", [r for r in labels if r["id"] in active])):
        worth = ratio(sum(row["worth_keeping"] for row in rows), len(rows))
        found = ratio(len({claim for row in rows for claim in row["finds"]}), references)
        print(f"| {name} | {worth} | {found} |")
