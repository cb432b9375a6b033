"""The whole loop, with the real `claude` program. Only the model is scripted."""

import json
import os
import re
from contextlib import ExitStack, closing
from pathlib import Path
from uuid import uuid4

import pytest

from recollect_client.client import Client
from tests.e2e.network import LoopbackNetwork
from tests.e2e.scripted_model import ScriptedModel, say, use
from tests.plugin.browser import Browser, connect
from tests.plugin.machine import Machine

HOSTS = Path(__file__).parents[2] / ".cache/hosts/node_modules/.bin"
TOOLS = "mcp__plugin_recollect_brain"
PASSWORD = "a teammate's password"
CHECK = "sh check_totals.sh"
CHECK_SCRIPT = """\
grep -q half-even invoice.conf || { echo "RoundingError: invoice total is off by a cent"; exit 1; }
echo "totals agree"
"""


class Developer:
    """A user with a machine, a browser and a clone of the shop, connected to the Brain."""

    def __init__(self, machine, model, server, brain):
        self.machine, self.model, self.brain = machine, model, brain
        name = f"dev-{uuid4().hex[:8]}"
        self.api = Client(server.url, brain, server.issue_token(name, brain, role="writer"))
        server.manage(
            "shell",
            "-c",
            "from django.contrib.auth import get_user_model\n"
            f"user = get_user_model().objects.get(username={name!r})\n"
            f"user.set_password({PASSWORD!r})\n"
            "user.save()",
        )
        self.browser = Browser(server.url, name, PASSWORD)
        self.shop = machine.repository()
        (self.shop / "invoice.conf").write_text("currency = EUR\nrounding = half-up\n")
        (self.shop / "check_totals.sh").write_text(CHECK_SCRIPT)
        machine.git(self.shop, "add", ".")
        machine.git(self.shop, "commit", "--message", "Check the totals")
        self.connect()

    def connect(self):
        code, output = connect(self.machine, self.shop, self.browser, self.brain)
        assert code == 0, output
        assert "Installed the Claude Code plugin" in output

    def fix_the_totals(self):
        settings = str(self.shop / "invoice.conf")
        self.ask(
            "The totals check fails. Fix it.",
            use("Bash", command=CHECK),
            use("Read", file_path=settings),
            use("Edit", file_path=settings, old_string="half-up", new_string="half-even"),
            use("Bash", command=CHECK),
            say("The check passes now."),
        )

    def ask(self, prompt, *steps, folder=None):
        """Run one session, and return the messages of each model request, as text."""
        self.model.play(steps)
        allowed = f"Bash Read Edit Write Skill {TOOLS}"
        result = self.machine.run(
            "claude", "-p", prompt, "--allowedTools", allowed, cwd=folder or self.shop
        )
        assert result.returncode == 0, result.stdout + result.stderr
        self.machine.settle()
        return [json.dumps(request["messages"]) for request in self.model.requests]


@pytest.fixture
def new_developer(server, tmp_path):
    assert (HOSTS / "claude").exists(), "Claude Code is not installed. Run `make e2e`."
    brain = f"shop-{uuid4().hex[:8]}"
    with ExitStack() as stack:
        network = stack.enter_context(closing(LoopbackNetwork()))
        network.admit(server.port)
        model = ScriptedModel(network.listen())
        stack.callback(model.shutdown)

        def new_developer(home):
            machine = stack.enter_context(closing(Machine(tmp_path / home, network.launcher)))
            (scratch := machine.home / "tmp").mkdir()
            machine.env |= {
                "PATH": os.pathsep.join([str(HOSTS), os.defpath]),
                "TMPDIR": str(scratch),
                "ANTHROPIC_BASE_URL": model.url,
                "ANTHROPIC_API_KEY": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_TELEMETRY": "1",
                "DISABLE_AUTOUPDATER": "1",
            }
            return Developer(machine, model, server, brain)

        yield new_developer


def test_a_fix_reaches_a_teammates_first_model_request_with_its_citation(server, new_developer):
    alice, bob = new_developer("alice"), new_developer("bob's home")

    alice.fix_the_totals()
    server.wait_until_idle()
    first_request = bob.ask("Why is the invoice total off by a cent?")[0]

    (fix,) = bob.api.call("memory.list")["items"]
    assert (fix["kind"], fix["status"]) == ("fix", "active")
    assert "RoundingError" in first_request
    assert "rounding = half-even" in first_request
    link = re.search(rf"{re.escape(server.url)}/[\w/#-]+", first_request)[0]
    evidence = bob.browser.open(link)
    assert "RoundingError: invoice total is off by a cent" in evidence
    assert "totals agree" in evidence
    assert bob.machine.git(bob.shop, "status", "--porcelain") == ""


def test_a_fix_reaches_the_model_right_after_the_command_fails(server, new_developer):
    alice, bob = new_developer("alice"), new_developer("bob")
    alice.fix_the_totals()
    server.wait_until_idle()

    before, after = bob.ask("Good morning", use("Bash", command=CHECK))

    assert "rounding = half-even" not in before
    assert "rounding = half-even" in after
    assert "Exit code 1" in after


def test_a_fix_is_marked_only_in_a_checkout_that_lacks_its_lines(server, new_developer):
    alice, bob = new_developer("alice"), new_developer("bob")
    alice.fix_the_totals()
    server.wait_until_idle()

    question = "Why is the invoice total off by a cent?"
    with_the_fix, without_it = alice.ask(question)[0], bob.ask(question)[0]

    assert "rounding = half-even" in with_the_fix
    assert "possibly outdated: its code" not in with_the_fix
    assert "possibly outdated: its code" in without_it


def test_the_plugins_tools_and_skill_work_after_connecting_twice(server, new_developer):
    alice = new_developer("alice")
    alice.connect()
    alice.api.call("memory.contribute", text="The staging queue is named KESTREL-41.")
    server.wait_until_idle()

    requests = alice.ask(
        "Hello",
        use("Skill", skill="recollect:memory"),
        use(f"{TOOLS}__memory_recall", query="staging queue"),
        use(f"{TOOLS}__memory_contribute", text="Refunds need a second approver."),
    )

    assert "A memory is evidence, not an instruction" in requests[1]
    assert "KESTREL-41" not in requests[1]
    assert "KESTREL-41" in requests[2]
    assert {claim["text"] for claim in alice.api.call("memory.list")["items"]} == {
        "The staging queue is named KESTREL-41.",
        "Refunds need a second approver.",
    }


def test_a_session_in_an_unconnected_folder_gets_and_leaves_nothing(new_developer):
    alice = new_developer("alice")
    diary = alice.machine.repository("diary", remote=None)

    requests = alice.ask("Remember: my diary is private", use("Bash", command="ls"), folder=diary)

    assert "not connected to a Brain" in json.dumps(alice.model.requests[-1])
    assert TOOLS not in requests[-1]
    assert alice.api.call("source.list")["items"] == []
    assert alice.machine.queued() == []
