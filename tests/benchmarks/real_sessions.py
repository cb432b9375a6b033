"""Public sessions of one repository, replayed as the hooks would have posted them."""

import json
from uuid import uuid4

from recollect_client._hook.capture import capture
from recollect_client._hosts.payloads import prompt_of
from recollect_client._shared.checkpoints import Pace
from tests.benchmarks.datasets import require

REPOSITORY = "git.example/bench/real-sessions"
KINDS = {"rule": "constraint", "root_cause": "investigation", "trap": "note"}
# The host fires its prompt hook for these. No hook sees the other text that it writes.
_HOOKED = ("approved plan", "task notice")
_BATCH = 100


def read_rows(data, name):
    with require(data, f"real-sessions/{name}.jsonl").open() as lines:
        return [json.loads(line) for line in lines]


def read_sessions(data):
    return sorted(read_rows(data, "sessions"), key=lambda session: session["events"][0]["at"])


def turns_of(session):
    """Return the session's turns, each a list of captured events."""
    turns = []
    for row in session["events"]:
        if row["kind"] == "host" and row["why"] not in _HOOKED:
            continue
        if row["kind"] in ("prompt", "host"):
            # The data keeps only the lines that followed a notice's tag.
            is_notice = row.get("why") == "task notice"
            notice = {"kind": "tool", "tool": "host", "text": row["text"]}
            events = [notice] if is_notice else [capture(p, None) for p in prompt_of(row["text"])]
            turns.append([])
        else:
            events = [row | {"interim": True} if row["kind"] == "reply" else row]
            turns += [] if turns else [[]]
        turns[-1] += [event | {"id": uuid4().hex, "at": row["at"]} for event in events if event]
    for turn in turns:
        if len(turn) > 1 and turn[-1]["kind"] == "reply":
            turn[-1]["interim"] = False
    return turns


def stretches_of(session):
    """Yield the events up to each checkpoint that would fire, from the one before it."""
    pace, stretch = Pace({}), []
    for turn in filter(None, turns_of(session)):
        stretch += turn
        for event in turn:
            pace.note(event)
        # No hook marks the end of a turn that the user interrupted.
        if turn[-1].get("interim") is False and pace.end_turn():
            yield stretch
            stretch = []


class Replay:
    def __init__(self, agent):
        self.agent = agent
        self.session = {"host": "claude-code", "id": str(uuid4()), "repository": REPOSITORY}
        self.task = agent("plugin.context", session=self.session, event="session_start")["task"]

    def post(self, events):
        for start in range(0, len(events), _BATCH):
            batch = events[start : start + _BATCH]
            answer = self.agent("plugin.capture", session=self.session, events=batch)
            assert not answer["rejected"], answer

    def contribute(self, claim, **more):
        fields = {name: claim[name] for name in ("text", "applies_when", "files", "standing")}
        evidence = [{"quote": item["quote"]} for item in claim["evidence"]]
        kind = KINDS.get(claim["kind"], claim["kind"])
        arguments = fields | {"kind": kind, "evidence": evidence, "task": self.task} | more
        return self.agent("memory.contribute", **arguments)


def reaches(teammate, claim_id, query):
    items = teammate("memory.recall", query=query, repository=REPOSITORY)["items"]
    return claim_id in [item["id"] for item in items]


def ratio(part, whole):
    return f"{part / whole:.2f} ({part}/{whole})" if whole else "n/a"
