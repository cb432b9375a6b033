"""Precision and recall of learning, on model-labelled sessions played through the real server."""

import json
import os
from collections import Counter
from pathlib import Path

from tests.benchmarks.stack import Brain, running_stack
from tests.support.sessions import HostSession

SESSIONS = Path(__file__).with_name("sessions")
KEY_VARIABLE = "RECOLLECT_BENCH_KEY"
# These kinds are told apart by what happened. Those of a user's statement shade into each other.
EVENT_KINDS = {"fix", "handover", "investigation"}
ADD_PROVIDER = f"""
import os
from brains.sealing import seal
from memory.models import Provider
key = os.environ.get("{KEY_VARIABLE}")
Provider.objects.create(
    name="bench",
    protocol=os.environ["PROTOCOL"],
    base_url=os.environ["BASE_URL"],
    sealed_key=seal(key) if key else "",
)
"""


def add_arguments(parser):
    group = parser.add_argument_group("learning")
    group.add_argument("--part", choices=["held_out", "tuning"], default="held_out")
    group.add_argument("--explain", action="store_true", help="list each miss and each stray claim")
    group.add_argument(
        "--model", help=f"also learn with this model, whose key is in {KEY_VARIABLE}"
    )
    group.add_argument("--protocol", choices=["anthropic", "openai"], default="anthropic")
    group.add_argument("--base-url", default="")


def run(options):
    lines = (SESSIONS / f"{options.part}.jsonl").read_text().splitlines()
    sessions = [json.loads(line) for line in lines]
    tally = Counter()
    with running_stack(RECOLLECT_EMBEDDING_MODEL="off") as server:
        brain = Brain(server, "learning")
        if options.model:
            use_model(server, brain, options)
        for session in sessions:
            # A repository each, so that no session's claims meet another's.
            host = HostSession(brain, f"git.example/bench/{session['name']}")
            host.post(*session["events"], {"kind": "session_end"})
        server.wait_until_idle(3600)
        if stall := brain("policy.inspect")["model"]["stall"]:
            raise SystemExit(stall)
        for session in sessions:
            score(session, learned_from(brain, session), tally, options.explain)
    report(tally, sessions, options)


def use_model(server, brain, options):
    variables = {"PROTOCOL": options.protocol, "BASE_URL": options.base_url}
    variables[KEY_VARIABLE] = os.environ.get(KEY_VARIABLE, "")
    added = server.run("manage", "shell", "-c", ADD_PROVIDER, **variables)
    assert added.returncode == 0, added.stderr
    everything = ["prompts", "replies", "commands", "edits", "tools"]
    policy = {"provider": "bench", "model": options.model, "daily_tokens": 2_000_000}
    brain("policy.set_model", enabled=True, may_send=everything, **policy)


def learned_from(brain, session):
    """Its claims that anyone would be handed: active or unverified, shared or personal."""
    sources = brain("source.list", repository=f"git.example/bench/{session['name']}")["items"]
    return [
        claim
        for source in sources
        for personal in (False, True)
        for claim in brain("memory.list", source=source["id"], personal=personal)["items"]
        if claim["status"] in ("active", "unverified")
    ]


def matches(claim, label):
    if claim["kind"] != label["kind"] and EVENT_KINDS & {claim["kind"], label["kind"]}:
        return False
    return all(mention.casefold() in claim["text"].casefold() for mention in label["mentions"])


def score(session, claims, tally, explain):
    for claim in claims:
        is_right = any(matches(claim, label) for label in session["expected"])
        tally.update({(claim["kind"], "learned"): 1, (claim["kind"], "right"): is_right})
        if explain and not is_right:
            print(f"stray  {session['name']}: {claim['kind']}: {claim['text']!r}")
    for label in session["expected"]:
        kinds = {claim["kind"] for claim in claims if matches(claim, label)}
        tally[label["kind"], "labelled"] += 1
        tally[label["kind"], "found"] += bool(kinds)
        tally[label["kind"], "same kind"] += label["kind"] in kinds
        if explain and not kinds:
            print(f"missed {session['name']}: {label}")


def report(tally, sessions, options):
    kinds = sorted({kind for kind, _ in tally})
    empty = sum(not session["expected"] for session in sessions)
    print(f"{options.part}: {len(sessions)} sessions, {empty} with nothing to learn")
    print("| Kind | Precision | Recall | Found with the labelled kind |\n|---|---|---|---|")
    for name, group in [*((kind, [kind]) for kind in kinds), ("all", kinds)]:
        total = Counter()
        for (kind, column), count in tally.items():
            total[column] += count if kind in group else 0
        precision = ratio(total["right"], total["learned"])
        recall = ratio(total["found"], total["labelled"])
        print(f"| {name} | {precision} | {recall} | {total['same kind']} |")


def ratio(part, whole):
    return f"{part / whole:.2f} ({part}/{whole})" if whole else "n/a"
