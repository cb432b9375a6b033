"""Skills, coordination, doctor and disconnect, with the real hosts."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tests.e2e.hosts import CLAUDE_CODE, CODEX, HOSTS, OPENCODE
from tests.e2e.scripted_model import say
from tests.plugin.machine import eventually, snapshot
from tests.support.server import PATIENCE_SECONDS

each_host = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)


def publish(team, mark):
    text = f"\ufeff---\r\ndescription: Release steps: {mark}-summary\r\n---\r\n{mark}-body"
    team.call("skills.publish", files={"release/SKILL.md": text})
    team.call("skills.publish", files={"AGENTS.md": f"Follow {mark}-instructions."})


@each_host
def test_a_skill_reaches_the_model_and_its_next_revision_replaces_it(team, new_developer, host):
    alice, changes = new_developer("alice", host), []

    def look_then_load(request):
        changes.append(alice.changes())
        return host.load_skill("release")

    publish(team, "first")
    first = alice.ask("Release it", look_then_load)
    publish(team, "second")
    second = alice.ask("Release it", look_then_load)

    for requests, mark in ((first, "first"), (second, "second")):
        assert f"Release steps: {mark}-summary" in requests[0]
        assert f"{mark}-instructions" in requests[0]
        assert f"{mark}-body" in requests[1]
    assert not re.search("first-(summary|body|instructions)", second[-1])
    assert changes == ["", ""]
    assert sorted(path.name for path in alice.shop.iterdir()) == [
        ".git",
        "check_totals.sh",
        "invoice.conf",
    ]
    skill = team.call("skills.inspect", name="release")
    (copy,) = skill["installations"]
    assert (copy["user"], copy["host"], copy["revision"]) == ("alice", host.name, 2)
    assert skill["loads"]["total"] == 2


def test_a_running_opencode_reloads_a_changed_skill(team, new_developer):
    alice, address = new_developer("alice", OPENCODE), "http://127.0.0.1:4096"
    machine = alice.machine
    publish(team, "first")
    serve = [*machine.launcher, "opencode", "serve", "--port", "4096"]
    with subprocess.Popen(
        serve, env=machine.env, cwd=alice.shop, stdout=subprocess.PIPE, text=True
    ) as host:
        try:
            assert any(address in line for line in host.stdout)
            ask = ["opencode", "run", "--attach", address, "--dir", str(alice.shop), "Release it"]
            before = alice.run(ask)[0]
            publish(team, "second")
            eventually(lambda: "second-summary" in alice.run(ask)[0])
        finally:
            host.kill()

    assert "first-summary" in before


@pytest.mark.parametrize(
    ("first", "second"),
    [(CLAUDE_CODE, CODEX), (CODEX, OPENCODE), (OPENCODE, CLAUDE_CODE)],
    ids=lambda host: host.name,
)
def test_two_sessions_on_one_file_are_warned_and_exchange_a_note(
    team, new_developer, first, second
):
    alice, bob = new_developer("alice", first), new_developer("bob", second)
    alice.machine.git(alice.shop, "switch", "--create", "rounding")
    edited, asked, answered = Event(), Event(), Event()

    def then(done, awaited, step):
        def take_turn(request):
            done.set()
            assert awaited.wait(PATIENCE_SECONDS)
            return step

        return take_turn

    def send(host, text):
        def to_the_peer(request):
            peer = re.search(r"peer=\W*([0-9a-f-]{36})", request)[1]
            return host.call("coordination.send", to=peer, text=text)

        return to_the_peer

    with ThreadPoolExecutor() as pool:
        alices_session = pool.submit(
            alice.ask,
            "My secret plan is PLAN-NINE",
            first.read(alice.invoice),
            first.edit(alice.invoice, "currency = EUR", "currency = CHF"),
            then(edited, asked, first.read(alice.invoice)),
            send(first, "Give me ten minutes."),
            then(answered, answered, say("Done.")),
        )
        assert edited.wait(PATIENCE_SECONDS)
        bobs = bob.ask(
            "Hello",
            second.read(bob.invoice),
            send(second, "May I change the rounding?"),
            then(asked, answered, second.read(bob.invoice)),
        )
        alices = alices_session.result()

    assert "<overlap" not in bobs[0]
    assert re.search(r"<overlap by=\W+alice\W+ host=\S+ branch=\W+rounding", bobs[1])
    assert bobs[-1].count("<overlap") == 1
    assert re.search(r"<note by=\W+bob[^>]+>\W+nMay I change the rounding", alices[3])
    assert re.search(r"<note by=\W+alice[^>]+>\W+nGive me ten minutes", bobs[-1])
    assert "PLAN-NINE" not in bobs[-1]
    assert team.call("coordination.board")["items"] == []


@each_host
def test_after_a_session_disconnect_leaves_the_users_files_as_they_were(team, new_developer, host):
    alice = new_developer("alice", host, connected=False)
    for folder in (".claude", ".agents"):
        (own := alice.shop / folder / "skills/deploy").mkdir(parents=True)
        (own / "SKILL.md").write_text("---\nname: deploy\ndescription: my-own-way\n---\nMine.\n")
    alice.machine.git(alice.shop, "add", ".")
    alice.machine.git(alice.shop, "commit", "--message", "Add my skill")
    settings = alice.machine.home / host.settings
    before, files = settings.read_text(), snapshot(alice.shop)
    publish(team, "first")
    team.call("skills.publish", files={"deploy/SKILL.md": "the-teams-way"})
    alice.connect()

    (request,) = alice.ask("Hello")
    pinned = alice.recollect("skills", "install", "release", "--persist")
    result = alice.recollect("disconnect")
    after = settings.read_text()

    assert "first-summary" in request
    assert "the-teams-way" not in request
    assert "is pinned" in pinned.stdout
    assert f"Removed the {host.title} plugin" in result.stdout, result.stderr
    assert (snapshot(alice.shop), alice.changes()) == (files, "")
    # Codex has added the user's own decisions of trust since.
    assert after.startswith(before) if host is CODEX else after == before
    assert "recollect" not in alice.ask("Hello")[0].lower()
    tokens = team.call("token.list")["items"]
    assert [bool(token["revoked_at"]) for token in tokens if token["user"] == "alice"] == [True]


@each_host
def test_doctor_passes_without_writing_and_names_what_is_missing(new_developer, host):
    alice = new_developer("alice", host, connected=False)
    unconnected = alice.recollect("doctor")
    told = alice.connect(trust=False)
    if host is CODEX:
        assert "trust" in told
        assert "Hooks need review" in alice.recollect("doctor").stdout
        CODEX.trust_hooks(alice.machine)
    before = snapshot(alice.machine.home)

    healthy = alice.recollect("doctor")

    assert unconnected.returncode == 1
    assert re.search(rf"FAIL +{host.title} +The plugin is not installed", unconnected.stdout)
    assert healthy.returncode == 0, healthy.stdout
    assert snapshot(alice.machine.home) == before
