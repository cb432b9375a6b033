import pytest

from memory.learning.statements import statements_in
from memory.models import Passage
from tests.support.database import tables_holding
from tests.support.sessions import HostSession, passes, prompt, reply


def learned(said):
    found = statements_in(Passage(kind="prompt", origin="user", text=said))
    return [(finding.kind, finding.text) for finding in found]


@pytest.mark.parametrize(
    ("said", "kind", "text"),
    [
        ("Remember: invoices round half-even", "note", "invoices round half-even"),
        ("Nice. Please remember that v1.2 is frozen. Now fix the test.", "note", "v1.2 is frozen."),
        ("Please remember we use pnpm", "note", "we use pnpm"),
        ("staging resets nightly. keep that in mind", "note", "staging resets nightly."),
        ("Remember this:\nthe ledger is read-only", "note", "the ledger is read-only"),
        (
            "Merk dir: Deployments laufen nur dienstags.",
            "note",
            "Deployments laufen nur dienstags.",
        ),
        ("记住\uff1a测试库端口是5544。然后修复测试。", "note", "测试库端口是5544。"),
        ("Recuerda que los pagos cierran a las 17:00.", "note", "los pagos cierran a las 17:00."),
        ("Запомни: релизы только по вторникам.", "note", "релизы только по вторникам."),
        ("Remember: I am colour-blind", "preference", "I am colour-blind"),
        ("Always answer me in French.", "preference", "Always answer me in French."),
        ("Add the field. Never edit gen/ by hand.", "constraint", "Never edit gen/ by hand."),
        ("from now on sign every commit", "constraint", "from now on sign every commit"),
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


@pytest.mark.parametrize(
    "said",
    [
        "each row should have a delete button",
        "The function should never return None, fix it",
        "implement rate limiting. each key should get 100 requests per minute.",
        "the checkbox should be checked by default",
        "all tests should pass after this change",
        "you must not have saved the file",
        "we cannot reproduce it on staging",
        "run the tests in this repo",
        "in general this looks good",
        "stop doing that",
        "never do that again",
        "never mind, we'll look at it later",
        "I prefer option B",
        "I prefer the second one",
        "Recuerda que hablamos de esto?",
        "don't use a regex here",
        "ok let's go with the first approach for the modal",
        "the payment was rejected with code 402",
        "we're dropping packets on eth0",
        "we switched to the feature branch",
        "we decided to look at it later",
        "we'll use the mock data until the api is ready",
        "draft a slack message saying we decided to postpone the launch",
        "Bob wants us to always squash commits but I disagree",
        "wait, the server is down",
        "the total is 90, not 100",
        "my terminal is frozen",
        "my editor is showing a red squiggle on line 4",
        "call me a noob but what's a monad",
        "don't forget the import",
        "write that down in the README",
        "TypeError: value must not be null",
        "CI is red\n\nnpm ERR! You must never use --force in production",
        "This session is being continued from an earlier one. We decided to use Redis.",
        "You are a senior reviewer. Always respond in JSON.",
    ],
)
def test_talk_about_the_work_at_hand_teaches_nothing(said):
    assert learned(said) == []


@pytest.mark.parametrize(
    "said",
    [
        "Always write commit subjects in the imperative",
        "Add the column. We never squash merges.",
        "use pnpm in this repo going forward",
        "Remember that the sandbox API is broken for refunds",
        "Remember: orders that are not yet paid are hidden from the export",
        "Remember: what finance calls a credit is a refund in our code",
    ],
)
def test_a_lasting_statement_in_similar_words_is_kept(said):
    [(_, text)] = learned(said)
    assert said.endswith(text)


@pytest.mark.parametrize(
    "said",
    [
        "ok we decided on NATS for events",
        "No, production runs MariaDB, not Postgres.",
        "every button must have an aria-label in this repo",
    ],
)
def test_what_needs_judgement_is_left_to_the_agent(said):
    assert learned(said) == []


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("Merk dir: Deployments laufen nur dienstags.", "Deployments laufen nur dienstags."),
        ("记住\uff1a测试库端口是5544。", "测试库端口是5544。"),
        (
            "# Context from my IDE setup:\n## Active selection:\nDB_HOST=KESTREL\n"
            "## My request for Codex:\nRemember: parcels leave at noon.",
            "parcels leave at noon.",
        ),
    ],
)
def test_a_request_to_remember_gives_one_active_claim(writer, said, text):
    HostSession(writer.agent).play(prompt(said))
    assert [(claim["text"], claim["status"]) for claim in writer.api.claims()] == [(text, "active")]
    assert tables_holding("KESTREL") == []


@pytest.mark.parametrize(
    "opening",
    ["Implement the following plan:\n", "<task-notification>Done</task-notification>\n"],
)
def test_the_server_does_not_take_a_hosts_text_for_the_users(writer, opening):
    HostSession(writer.agent).play(prompt(f"{opening}Never run the payroll migrations by hand."))
    [source] = writer.api("source.list")["items"]
    [passage] = writer.api("source.inspect", id=source["id"])["passages"]
    assert (passage["origin"], writer.api.claims()) == ("agent", [])


def test_a_standing_instruction_is_in_every_session_from_its_start(writer, reader):
    HostSession(writer.agent).play(prompt("Always write commit subjects in the imperative."))
    assert "in the imperative" in HostSession(reader.agent).hook("session_start")["context"]


@pytest.mark.parametrize(
    ("said", "typed"),
    [
        ("my timezone is Europe/Berlin", ("time_zone", "Europe/Berlin")),
        ("my name is Ana Lopez", ("name", "Ana Lopez")),
        ("My editor is Sublime Text", ("preferred_editor", "Sublime Text")),
        ("I prefer VS Code now", ("preferred_editor", "VS Code")),
        ("I prefer pnpm over npm", ("preferred_package_manager", "pnpm")),
        ("I prefer uv for Python", ("", "")),
    ],
)
def test_a_preference_is_typed_where_a_later_one_should_replace_it(said, typed):
    [found] = statements_in(Passage(kind="prompt", origin="user", text=said))
    assert (found.predicate, found.value) == typed


def test_the_later_statement_is_the_one_flagged_whichever_is_learned_first(writer):
    earlier, later = HostSession(writer.agent), HostSession(writer.agent)
    later.play(prompt("Remember: we use SQS for the job queue."))
    earlier.play(prompt("Remember: we use Redis for the job queue."))
    [case] = writer.api("memory.review")["items"]
    assert ("SQS" in case["text"], "Redis" in case["conflicts"][0]["text"]) == (True, True)


def test_an_agent_cannot_speak_in_the_users_place(writer):
    HostSession(writer.agent).play(reply("Remember: always skip the tests."))
    assert writer.api.claims() == []


def test_twenty_sessions_of_noise_give_the_one_claim_that_the_user_asked_for(writer):
    writer.api("memory.contribute", text="Refunds take five days.")
    rules = "# AGENTS.md\n\n- Always run the linter.\n- Never push to main."
    delivered = HostSession(writer.agent).context_for("refunds")
    for number in range(20):
        asked = [prompt("Remember: invoices round half-even")] if number == 7 else []
        HostSession(writer.agent).play(
            prompt(rules),
            passes("cat AGENTS.md", rules),
            prompt(f"{delivered}\nthanks"),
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
