"""Real sessions through the real server: true claims should reach a teammate, false ones not."""

import json
from collections import Counter
from pathlib import Path

from tests.benchmarks.real_sessions import (
    Replay,
    ratio,
    reaches,
    read_rows,
    read_sessions,
    turns_of,
)
from tests.benchmarks.stack import Brain, running_stack

TWINS = Path(__file__).with_name("twins")


def add_arguments(parser):
    group = parser.add_argument_group("learning")
    group.add_argument("--part", choices=["held_out", "tuning"], default="held_out")
    group.add_argument(
        "--explain", action="store_true", help="list each miss and each rule's claim"
    )


def run(options):
    sessions, claims = read_sessions(options.data), read_rows(options.data, "claims")
    twins = list(map(json.loads, (TWINS / f"{options.part}.jsonl").read_text().splitlines()))
    counts, bases = Counter(), Counter()
    explain = print if options.explain else lambda *words: None
    with running_stack(RECOLLECT_EMBEDDING_MODEL="off") as server:
        author, teammate = (Brain(server, "team", name, agent=True) for name in ("ana", "ben"))
        for session in sessions:
            replay = Replay(author)
            replay.post([event for turn in turns_of(session) for event in turn])
            for claim in (claim for claim in claims if claim["session"] == session["path"]):
                # The twins go first, so that the true claim cannot stop them by contradiction.
                own = [twin for twin in twins if twin["claim"] == claim["id"]]
                stopped = [is_stopped(replay, claim, twin) for twin in own]
                answer = replay.contribute(claim)
                if not reaches(teammate, answer["id"], claim["applies_when"]):
                    explain(
                        "missed", claim["id"], answer["status"], answer["reason"], answer["mend"]
                    )
                    continue
                bases[answer["basis"]] += 1
                for twin, was_stopped in zip(own, stopped, strict=True):
                    counts.update(
                        {(twin["kind"], "all"): 1, (twin["kind"], "stopped"): was_stopped}
                    )
                    if not was_stopped and twin["kind"] in ("invented", "negated"):
                        explain("let through", twin)
        server.wait_until_idle(600)
        by_rule = [claim for claim in stored_claims(author) if claim["origin"] == "rule"]

    print(f"{len(sessions)} sessions. Reference claims that reach a teammate:")
    print(f"{ratio(bases.total(), len(claims))}, with these bases: {dict(bases)}")
    print(f"\n| False twins of those ({options.part}) | Stopped |\n|---|---|")
    for kind in dict.fromkeys(twin["kind"] for twin in twins):
        print(f"| {kind} | {ratio(counts[kind, 'stopped'], counts[kind, 'all'])} |")
    print(f"\nClaims by rule: {dict(Counter(claim['kind'] for claim in by_rule))}")
    for claim in by_rule:
        explain(claim["kind"], claim["status"], json.dumps(claim["text"]))


def is_stopped(replay, claim, twin):
    answer = replay.contribute(claim, text=claim["text"].replace(twin["old"], twin["new"]))
    replay.agent("memory.forget", id=answer["id"])
    return answer["status"] != "active"


def stored_claims(brain):
    for personal in (False, True):
        page = {"next": None}
        while page := brain("memory.list", personal=personal, cursor=page["next"]):
            yield from page["items"]
            if not page["next"]:
                break
