"""`recollect backfill` and `recollect learn`, with the real hosts. Only the model is scripted."""

import json
import signal
import threading
from contextlib import ExitStack

import pytest

from recollect_client._shared.checkpoints import INSTRUCTION
from recollect_client.client import Client
from tests.e2e.developer import Developer
from tests.e2e.hosts import CLAUDE_CODE, CODEX, HOSTS, OPENCODE
from tests.e2e.scripted_model import Handler, ScriptedModel, say, use
from tests.plugin.machine import Machine
from tests.plugin.session import Session
from tests.plugin.test_backfill import Transcript, stored
from tests.support.server import PATIENCE_SECONDS

WORDS = "Let us keep the invoices in PostgreSQL, since the auditors query them there."
CLAIM = {
    "kind": "decision",
    "text": "Invoices are kept in PostgreSQL, since the auditors query them there.",
    "applies_when": "Choosing where invoices are stored",
    "files": ["invoice.conf"],
    "standing": False,
    "evidence": [WORDS],
}
each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)


class Refusal(Exception):
    pass


def refuse(request):
    raise Refusal


class RefusingHandler(Handler):
    def do_POST(self):  # noqa: N802
        try:
            super().do_POST()
        except Refusal:
            error = {"type": "invalid_request_error", "message": "The quota is used up."}
            body = json.dumps({"type": "error", "error": error}).encode()
            self.send_response(400)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)


class ReadingModel(ScriptedModel):
    """Plays its script to requests without tools too, if they come from `recollect learn`."""

    def __init__(self, listener):
        super().__init__(listener)
        self.RequestHandlerClass = RefusingHandler

    def next_step(self, request):
        if INSTRUCTION[:40] not in json.dumps(request):
            return super().next_step(request)
        self.requests.append(json.dumps(request))
        step = next(self.steps, refuse)
        return step(request) if callable(step) else step


@pytest.fixture
def new_learner(network, browsers, team, tmp_path):
    with ExitStack() as stack:

        def new_learner(host=CLAUDE_CODE):
            team.call("member.grant", user="alice", role="writer")
            model = ReadingModel(network.listen())
            stack.callback(model.shutdown)
            machine = Machine(tmp_path / "alice's home", network.launcher)
            stack.callback(machine.close)
            return Developer(machine, host, model, browsers["alice"], team)

        yield new_learner


def answer(host, *claims):
    if host is CLAUDE_CODE:
        return use("StructuredOutput", claims=list(claims))
    return say(json.dumps({"claims": claims}))


def backfill_prompts(developer, *prompts):
    """One session for each, the first being the latest."""
    developer.connect()
    for prompt in reversed(prompts):
        Transcript(developer.machine, Session(developer.shop)).add("user", prompt)
    assert developer.recollect("backfill", "--yes").returncode == 0


def learn(developer, *steps, options=()):
    developer.model.play(steps)
    result = developer.recollect("learn", "--yes", "--json", *options)
    assert result.stdout, result.stderr
    return json.loads(result.stdout) | {"code": result.returncode}


def add_a_server_and_a_skill(developer):
    """Return the file that the MCP server makes if it is started."""
    home = developer.machine.home
    (skill := home / ".agents/skills/audit/SKILL.md").parent.mkdir(parents=True)
    skill.write_text("---\nname: audit\ndescription: Audit\n---\nKESTREL")
    started = str(home / "started")
    if developer.host is OPENCODE:
        servers = {"mcp": {"own": {"type": "local", "command": ["touch", started]}}}
        (home / ".config/opencode/opencode.json").write_text(json.dumps(servers))
    else:
        scope = ["--scope", "user"] if developer.host is CLAUDE_CODE else []
        add = [developer.host.program, "mcp", "add", *scope, "own", "--", "touch", started]
        assert developer.machine.run(*add).returncode == 0
    return home / "started"


@each_host
def test_the_host_learns_from_its_own_session_with_nothing_but_the_material(
    team, new_learner, new_developer, host
):
    alice = new_learner(host)
    (diary := alice.machine.home.parent / "diary.txt").write_text("KESTREL")
    alice.ask(WORDS, host.shell("ls"), say(f"Agreed. See @{diary} and $audit for more."))
    alice.connect()
    alice.recollect("backfill", "--yes")
    started = add_a_server_and_a_skill(alice)

    result = learn(alice, answer(host, CLAIM, CLAIM, CLAIM | {"text": "No.", "evidence": ["Zz"]}))

    assert (result["code"], result["host"], result["sessions_read"]) == (0, host.name, 1), result
    assert [result["claims"][outcome] for outcome in ("active", "known", "held")] == [1, 1, 1]
    (request,) = alice.model.requests
    tools = {tool["name"] for tool in json.loads(request).get("tools", [])}
    assert tools <= {"StructuredOutput"}
    assert WORDS in request
    for unwanted in ("KESTREL", "additional_tools", "<recollect-"):
        assert unwanted not in request
    assert not started.exists()
    (claim,) = team.list(kind="decision", status="active")
    (citation,) = team.call("memory.inspect", id=claim["id"])["citations"]
    assert (claim["origin"], claim["repository"]) == ("agent", "git.example/acme/shop")
    assert (claim["applies_when"], claim["valid_from"]) == (CLAIM["applies_when"], citation["at"])
    # No hook ran and no transcript was saved, or there would be more to send or to read.
    assert f"{host.name}: 1 session" in alice.recollect("backfill", "--yes").stdout
    assert len(alice.machine.queued()) == learn(alice)["sessions"] == 0
    assert CLAIM["text"] in new_developer("bob").ask("Where are invoices kept in PostgreSQL?")[0]


def test_nothing_runs_unasked(new_learner):
    backfill_prompts(alice := new_learner(), WORDS)

    preview, unasked = alice.recollect("learn", "--preview"), alice.recollect("learn")
    absent = alice.recollect("learn", "--yes", "--host", "codex")

    assert (preview.returncode, unasked.returncode, absent.returncode) == (0, 1, 1)
    for words in ("1 backfilled session", "about 2,5", "Claude Code", "your own plan or API key"):
        assert words in preview.stdout
    assert "--yes" in unasked.stderr
    assert "no `codex` on PATH" in absent.stderr
    assert learn(alice, options=["--since", "2999-01-01"])["sessions"] == 0
    assert alice.model.requests == []


@pytest.mark.parametrize(("host", "read"), [(CLAUDE_CODE, 2), (CODEX, 1)], ids=["usage", "none"])
def test_the_budget_is_settled_with_reported_usage_and_the_next_run_goes_on(
    new_learner, host, read
):
    """The scripted model reports one token to Claude Code, and no usage to Codex."""
    backfill_prompts(alice := new_learner(host), "Later", "Earlier", "Long " * 2000)
    steps = [answer(host)._replace(tokens=0)] * 3

    first = learn(alice, *steps, options=["--budget", "3000", "--model", "own-model"])
    requests = alice.model.requests
    second = learn(alice, *steps)

    assert (first["code"], first["stopped"], first["sessions_read"]) == (0, "budget", read)
    assert 0 < first["tokens"] <= 3000
    assert (second["stopped"], second["sessions_read"]) == (None, 3 - read)
    assert len(requests + alice.model.requests) == 3
    assert json.loads(requests[0])["model"] == "own-model"
    assert "Later" in requests[0]


@each_host
def test_a_failing_host_is_quoted_and_its_session_waits_for_the_others(new_learner, host):
    backfill_prompts(alice := new_learner(host), "Troublesome", "Harmless")

    failed = learn(alice, refuse)
    resumed = learn(alice, answer(host), answer(host))

    assert (failed["code"], failed["stopped"]) == (1, "failed")
    assert f"{host.title} failed" in failed["message"]
    assert "The quota is used up." in failed["message"]
    assert (resumed["code"], resumed["sessions_read"]) == (0, 2)
    assert "Troublesome" in alice.model.requests[1]


def test_an_unusable_answer_is_asked_for_once_more(new_learner):
    backfill_prompts(alice := new_learner(CODEX), WORDS)

    results = [learn(alice, say("I would rather not.")) for _ in range(3)]

    assert [result["unusable_answers"] for result in results] == [1, 1, 0]


def test_ctrl_c_keeps_what_was_read_and_a_second_run_is_refused_meanwhile(team, new_learner):
    backfill_prompts(alice := new_learner(), WORDS, "Earlier")
    asked, released = threading.Event(), threading.Event()

    def stall(request):
        asked.set()
        released.wait(PATIENCE_SECONDS)
        return say("Too late.")

    alice.model.play([answer(CLAUDE_CODE, CLAIM), stall])
    with alice.machine.running("learn", "--yes", cwd=alice.shop) as process:
        assert asked.wait(PATIENCE_SECONDS)
        meanwhile = alice.recollect("learn", "--yes")
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=PATIENCE_SECONDS)
    released.set()

    assert "already running" in meanwhile.stderr
    assert process.returncode == 130
    assert "Read 1 of 2 sessions" in output
    assert "Interrupted" in errors
    assert learn(alice, answer(CLAUDE_CODE))["sessions"] == 1
    assert len(list(team.list(kind="decision"))) == 1


def test_an_answer_outlasts_a_failing_server_and_a_personal_token_does_not_vouch_for_it(
    server, team, network, gateway, new_learner
):
    alice = new_learner()
    network.admit(gateway.server_port)
    token = server.issue_token(server.owner_username, team.brain)
    alice.machine.configure(gateway.url, team.brain, token)
    Transcript(alice.machine, Session(alice.shop)).add("user", WORDS)
    alice.recollect("backfill", "--yes")
    gateway.fault = lambda handler, request: "contribute" in request.path and handler.answer(503)

    failed = learn(alice, answer(CLAUDE_CODE, CLAIM | {"evidence": []}))
    gateway.fault = None
    resumed = learn(alice)

    assert (failed["code"], resumed["code"], resumed["claims"]["unverified"]) == (1, 0, 1)
    assert alice.model.requests == []


@pytest.mark.parametrize("host", [CLAUDE_CODE, CODEX], ids=lambda host: host.name)
@pytest.mark.parametrize("is_captured", [False, True])
def test_a_real_fork_is_imported_once(server, team, new_developer, host, is_captured):
    alice = new_developer("alice", host, connected=is_captured)
    alice.ask("Shared", say("Also shared"))
    if host is CLAUDE_CODE:
        fork = ["claude", "-p", "Forked", "--continue", "--fork-session"]
    else:
        (rollout,) = alice.machine.home.glob(".codex/sessions/*/*/*/*.jsonl")
        fork = ["codex", "exec", "-m", "gpt-5.5", "fork", rollout.stem[-36:], "Forked"]
    alice.run(fork, say("Also forked"))
    alice.connect()

    results = [alice.recollect("backfill", "--yes") for _ in range(2)]

    assert all(f"{host.name}: 2 sessions" in result.stdout for result in results)
    assert "Skipped" not in results[0].stderr
    own = Client(server.url, team.brain, server.issue_token("alice", team.brain))
    assert sorted(stored(own)) == ["Also forked", "Also shared", "Forked", "Shared"]
