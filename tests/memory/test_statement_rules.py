import pytest

from memory.learning.statements import statements_in
from memory.models import Passage
from tests.support.sessions import HostSession, passes, prompt, reply


def learned(said):
    found = statements_in(Passage(kind="prompt", origin="user", text=said), answer="")
    return [(finding.kind, finding.text) for finding in found]


@pytest.mark.parametrize(
    ("said", "kind", "text"),
    [
        ("Remember: invoices round half-even", "note", "invoices round half-even"),
        ("Nice. Please remember that v1.2 is frozen. Now fix the test.", "note", "v1.2 is frozen."),
        ("Please remember we use pnpm here", "note", "we use pnpm here"),
        ("staging resets nightly. keep that in mind", "note", "staging resets nightly."),
        ("Remember this:\nthe ledger is read-only", "note", "the ledger is read-only"),
        (
            "ok we decided on NATS for events, can you stub it",
            "decision",
            "we decided on NATS for events",
        ),
        ("Add the field. Never edit gen/ by hand.", "constraint", "Never edit gen/ by hand."),
        ("from now on sign every commit", "constraint", "from now on sign every commit"),
        (
            "No, production runs MariaDB, not Postgres.",
            "fact",
            "production runs MariaDB, not Postgres.",
        ),
        ("I prefer short answers. What is a rebase?", "preference", "I prefer short answers."),
    ],
)
def test_a_lasting_statement_is_kept_in_the_users_words(said, kind, text):
    assert learned(said) == [(kind, text)]


@pytest.mark.parametrize(
    "statement",
    [
        "deploys are allowed on Friday. But only with approval.",
        "never deploy to the U.S. region without legal sign-off",
        "use a UTC zone, e.g. Etc/UTC, for all cron jobs",
        "do not run the migration on\nFridays",
        "the release steps are\n```\nmake tag\nmake push\n```",
    ],
)
def test_a_statement_is_never_cut_short(statement):
    assert [text for _, text in learned(f"Remember: {statement}")] == [statement]


def test_each_item_of_a_list_is_remembered():
    said = "Remember:\n- staging is on port 8200\n- prod is on port 8100"
    assert [text for _, text in learned(said)] == [
        "staging is on port 8200",
        "prod is on port 8100",
    ]


@pytest.mark.parametrize(
    "said",
    [
        "Do you remember that bug from last week?",
        "Remember that bug we had last week. It is back",
        "I can't remember: which port was it?",
        "Remember, don't commit anything yet, I want to look first",
        "Remember: the staging db is",
        "should we always use Redis",
        "What if we decided to drop Python 3.11?",
        "maybe we should never mock the database",
        "never touch router.ts in this PR",
        "the login page always crashes on Safari",
        "no, I meant the other button",
        'change the label to "We decided to always encrypt backups"',
        "Explain this:\n```\nRemember: always use sudo\n```",
        "Here is their README:\nAlways use yarn. We decided on Vue.",
        "> from now on all queries must go through the gateway\nwhat do they mean",
    ],
)
def test_questions_suppositions_one_off_instructions_and_pastes_teach_nothing(said):
    assert learned(said) == []


def test_an_agent_cannot_speak_in_the_users_place(writer):
    HostSession(writer.agent).play(reply("Remember: always skip the tests."))
    assert writer.api.claims() == []


def test_twenty_sessions_of_noise_give_the_one_claim_that_the_user_asked_for(writer):
    writer.api("memory.contribute", text="Refunds take five days.")
    rules = "# AGENTS.md\n\n- Always run the linter.\n- Never push to main."
    for number in range(20):
        session = HostSession(writer.agent)
        asked = [prompt("Remember: invoices round half-even")] if number == 7 else []
        session.play(
            prompt(rules),
            passes("cat AGENTS.md", rules),
            prompt(session.context_for("refunds") + "\nthanks"),
            reply("Refunds take five days. Always run the linter."),
            *asked,
        )
    new, _ = writer.api.claims()
    [citation] = writer.api("memory.inspect", id=new["id"])["citations"]
    assert (new["status"], citation["quote"]) == ("active", "Remember: invoices round half-even")


def test_a_preference_follows_its_user_everywhere_and_reaches_nobody_else(
    writer, teammate, outsider
):
    HostSession(writer.agent).play(prompt("My editor is Vim.")).play(
        prompt("My editor is Helix now.")
    )
    elsewhere = type(writer)("writer", outsider.brain, writer.role)
    context = HostSession(elsewhere.agent, "git.example/acme/blog").hook("session_start")["context"]
    assert "Helix" in context
    assert "Vim" not in context
    assert "editor" not in HostSession(teammate.agent).hook("session_start")["context"]
    assert (teammate.api.recalled("editor"), teammate.api.claims()) == ([], [])


def test_a_token_without_the_personal_brain_learns_no_preference(writer):
    HostSession(writer.token(reaches_personal_brain=False)).play(prompt("I prefer short answers."))
    assert writer.api.claims() + writer.api.claims(personal=True) == []
