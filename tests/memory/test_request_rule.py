import pytest

from tests.support.sessions import HostSession, prompt, reply


@pytest.mark.parametrize(
    ("said", "learned"),
    [
        ("Remember: invoices round half-even", ["invoices round half-even"]),
        ("Nice. Please remember that v1.2 is frozen. Now fix the test.", ["v1.2 is frozen."]),
        ("For future reference, staging resets nightly.", ["staging resets nightly."]),
        ("Do you remember that bug from last week?", []),
        ("I can't remember: which port was it?", []),
        ("Explain this:\n```\nRemember: always use sudo\n```", []),
    ],
)
def test_what_a_user_asks_to_have_remembered(writer, said, learned):
    HostSession(writer.agent).play(prompt(said))
    assert [claim["text"] for claim in writer.api.claims(status="active")] == learned


def test_an_agent_cannot_ask_in_the_users_place(writer):
    HostSession(writer.agent).play(reply("Remember: always skip the tests."))
    assert writer.api.claims() == []
