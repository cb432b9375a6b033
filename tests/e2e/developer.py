import json
from contextlib import closing, contextmanager

from recollect_client.client import Client
from tests.e2e.hosts import CODEX, put_on_path
from tests.e2e.scripted_model import say
from tests.e2e.terminal import Terminal
from tests.plugin.browser import connect

CHECK = "sh check_totals.sh"
CHECK_SCRIPT = """\
grep -q half-even invoice.conf || { echo "RoundingError: invoice total is off by a cent"; exit 1; }
echo "totals agree"
"""


class Developer:
    """A user with a browser, and a machine that has a host and a clone of the shop."""

    def __init__(self, machine, host, model, browser, api):
        self.machine, self.host, self.model = machine, host, model
        self.browser, self.api = browser, api
        (scratch := machine.home / "tmp").mkdir()
        machine.env["TMPDIR"] = str(scratch)
        put_on_path(machine, [host])
        host.set_up(machine, model.url)
        self.shop = machine.repository()
        self.invoice = self.shop / "invoice.conf"
        self.invoice.write_text("currency = EUR\nrounding = half-up\n")
        (self.shop / "check_totals.sh").write_text(CHECK_SCRIPT)
        machine.git(self.shop, "add", ".")
        machine.git(self.shop, "commit", "--message", "Check the totals")

    def connect(self, *, trust=True):
        code, output = connect(self.machine, self.shop, self.browser, self.api.brain)
        assert code == 0, output
        assert f"Installed the {self.host.title} plugin" in output
        if trust and self.host is CODEX:
            CODEX.trust_hooks(self.machine)
        return output

    def recollect(self, *arguments):
        return self.machine.recollect(*arguments, cwd=self.shop)

    def fix_the_totals(self):
        self.ask(
            "The totals check fails. Fix it.",
            self.host.shell(CHECK),
            self.host.read(self.invoice),
            self.host.edit(self.invoice, "rounding = half-up", "rounding = half-even"),
            self.host.shell(CHECK),
            say("The check passes now."),
        )

    def ask(self, prompt, *steps, folder=None):
        return self.run(self.host.command(prompt), *steps, folder=folder)

    def run(self, command, *steps, folder=None):
        """Run one session, and return each of its model requests as text."""
        self.model.play(steps)
        result = self.machine.run(*command, cwd=folder or self.shop)
        assert result.returncode == 0, result.stdout + result.stderr
        self.machine.settle()
        return self.model.requests

    @contextmanager
    def at_the_terminal(self):
        command = self.host.interface(self.machine, self.shop)
        with closing(Terminal(self.machine, command, self.shop)) as self.terminal:
            self.terminal.wait_for(self.host.ready)
            yield self.terminal

    def type(self, prompt, *steps):
        """Play a turn in the terminal, up to its last step, and return its model requests."""
        self.model.play(steps)
        self.enter(prompt)
        self.wait_for_reply(steps[-1].given)
        return self.model.requests

    def enter(self, text):
        """Send a line, to the prompt or to a dialog, and wait until the model is asked."""
        before = len(self.model.requests)
        self.terminal.paste(text)
        self.terminal.press_until("\r", lambda: len(self.model.requests) > before)

    def wait_for_reply(self, reply):
        self.terminal.wait_until(lambda: self.host.is_idle_after(reply, self))

    def captured(self):
        """The origin and text of each passage that the server has of this user's sessions."""
        (path,) = self.machine.client_folder.glob("tokens/*.json")
        own = Client(self.api.url, self.api.brain, json.loads(path.read_text())["token"])
        return [
            (passage["origin"], passage["text"])
            for source in own.call("source.list", kind="session")["items"]
            for passage in own.call("source.inspect", id=source["id"])["passages"]
        ]

    def changes(self):
        return self.machine.git(self.shop, "status", "--porcelain")
