"""Pairs of statements in one Brain: which earlier ones are superseded, disputed or left alone.

Each claim is contributed as an agent would, with its user's words as evidence. Then come a model's
answers to what the agent was asked: `SET.answers.json` maps a question's `n` to the text of the
claim that it replaces. With `--answers DIR`, they are read from there, and the questions are
written beside them.
"""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from tests.benchmarks.real_sessions import Replay, ratio
from tests.benchmarks.stack import Brain, running_stack

PAIRS = Path(__file__).parent / "pairs"


def run(options):
    print("| Pairs | Judged by | Reversals caught | Look-alikes marked | Retired | Rival shown |")
    print("|---|---|---|---|---|---|")
    with running_stack() as server:
        for name in ("ordinary", "hard"):
            pairs = [
                json.loads(line) for line in (PAIRS / f"{name}.jsonl").read_text().splitlines()
            ]
            person = Brain(server, name)
            replay = Replay(Brain(server, name, "ana", agent=True))
            for side in ("earlier", "later"):
                for pair in pairs:
                    pair[f"{side} answer"] = say(replay, pair[side])
                server.wait_until_idle(600)
            report(name, "the server", pairs, person)
            if options.answers:
                write_questions(options.answers / f"{name}.questions.jsonl", pairs)
            if (answers := (options.answers or PAIRS) / f"{name}.answers.json").exists():
                apply_answers(json.loads(answers.read_text()), pairs, replay)
                server.wait_until_idle(600)
                report(name, "it and the agent", pairs, person)


def say(replay, text, **more):
    if not more:
        event = {"id": uuid4().hex, "at": datetime.now(UTC).isoformat(), "kind": "prompt"}
        replay.post([event | {"text": text}])
    arguments = {"text": text, "evidence": [{"quote": text}], "task": replay.task}
    return replay.agent("memory.contribute", **arguments, **more)


def write_questions(path, pairs):
    questions = [
        {
            "n": number,
            "you_saved": pair["later"],
            "similar": [claim["text"] for claim in answer["similar"]],
            "next": answer["next"],
        }
        for number, pair in enumerate(pairs)
        if (answer := pair["later answer"])["next"]
    ]
    lines = (json.dumps(question, ensure_ascii=False) for question in questions)
    path.write_text("\n".join(lines))


def apply_answers(answers, pairs, replay):
    for number, text in answers.items():
        pair = pairs[int(number)]
        for claim in pair["later answer"]["similar"]:
            status = replay.agent("memory.inspect", id=claim["id"])["status"]
            if claim["text"] == text and status == "active":
                say(replay, pair["later"], replaces=claim["id"])


def report(name, judge, pairs, person):
    counts = Counter()
    for pair in pairs:
        old, new = (
            person("memory.inspect", id=pair[f"{s} answer"]["id"]) for s in ("earlier", "later")
        )
        is_marked = new["id"] in [claim["id"] for claim in old["challengers"]]
        is_shown = old["id"] in [claim["id"] for claim in pair["later answer"]["similar"]]
        is_replaced = old["superseded_by"] == new["id"]
        if pair["relation"] == "reversal":
            counts.update(
                reversals=1, caught=is_marked or is_replaced, shown=is_shown or is_replaced
            )
        else:
            counts.update(
                look_alikes=1,
                marked=any(claim["challengers"] or claim["conflicts"] for claim in (old, new)),
                retired=old["id"] == new["id"] or "superseded" in (old["status"], new["status"]),
            )
    print(
        f"| {name} | {judge} | {ratio(counts['caught'], counts['reversals'])} "
        f"| {ratio(counts['marked'], counts['look_alikes'])} | {counts['retired']} "
        f"| {ratio(counts['shown'], counts['reversals'])} |",
        flush=True,
    )
