"""The briefing reaches each context of a real host. Only the model is scripted."""

import threading

import pytest

from tests.e2e.hosts import HOSTS
from tests.e2e.scripted_model import say
from tests.support.server import PATIENCE_SECONDS

pytestmark = pytest.mark.parametrize("host", HOSTS, ids=lambda host: host.name)

PROMPT = "fix the typo and push"
RULE = "Always write commit subjects in the imperative"
HEADLINE = "Changing how invoices round"
TRAP = "The ledger caches invoice.conf for an hour, so restart it afterwards."
REMINDER = "save it unasked"


@pytest.fixture
def alice(server, team, new_developer, host):
    team.remember(RULE, kind="constraint", standing=True)
    team.remember(TRAP, applies_when=HEADLINE, files=["invoice.conf"])
    server.wait_until_idle()
    return new_developer("alice", host)


def test_rules_and_headlines_are_in_the_first_request_and_again_after_compaction(alice, host):
    filling = host.shell("echo filled")._replace(tokens=990_000)

    first, *_, last = alice.ask(
        PROMPT, host.shell("echo begun"), filling, say("<summary>So far.</summary>")
    )

    assert "echo begun" not in last
    for request in (first, last):
        assert [request.count(text) for text in (RULE, HEADLINE, REMINDER, TRAP)] == [1, 1, 1, 0]


def test_a_subagent_gets_the_briefing_and_the_claims_of_its_files(alice, host):
    steps, has_finished = [host.read(alice.invoice)], threading.Event()

    def either_agent(request):
        if PROMPT in request:
            # Codex's main agent goes on at once, and its end would end the subagent.
            has_finished.wait(PATIENCE_SECONDS)
        elif steps:
            return steps.pop()
        has_finished.set()
        return say("Done.")

    requests = alice.ask(PROMPT, host.delegate("Look around"), *[either_agent] * 3)

    first, after_reading = (request for request in requests if PROMPT not in request)
    assert [first.count(text) for text in (RULE, HEADLINE, REMINDER, TRAP)] == [1, 1, 0, 0]
    assert TRAP in after_reading


def test_a_file_that_is_created_brings_its_claims(server, team, alice, host):
    team.remember(
        "Refunds need a second approver.", applies_when="Paying back", files=["refunds.conf"]
    )
    server.wait_until_idle()

    before, after = alice.ask(PROMPT, host.create(alice.shop / "refunds.conf", "limit = 50"))

    assert "second approver" not in before
    assert "second approver" in after


def test_the_terminal_shows_what_was_recalled_and_saved(alice, host):
    saving = host.call("memory.contribute", text="Parcels leave at noon.", kind="fact")

    with alice.at_the_terminal() as terminal:
        alice.type("Look at it", host.read(alice.invoice), say("Seen."))
        terminal.wait_for("Recollect recalled")
        alice.type("Note it", saving, say("Noted."))
        terminal.wait_for("saved this fact (unverified)")

    assert "saved this fact" not in alice.model.requests[-1]
