"""A new claim meets its neighbours: it replaces, disputes, merges with or stands beside them."""

import pytest

from memory.language.reversals import Relation, relate
from tests.support.sessions import SHOP, HostSession, edit, prompt, reply, run_jobs

REVERSALS = [
    ("We use Poetry.", "We switched from Poetry to uv."),
    ("We use Poetry for dependency management.", "We no longer use Poetry."),
    ("Deploys go out on Tuesdays.", "Scrap that, deploys go out on Thursdays."),
    ("We use Poetry for packaging.", "We use uv instead of Poetry now."),
]
STRIPE, ADYEN = "We use Stripe for payments.", "Payments now go through Adyen."


def write(person, text, **fields):
    return person.api("memory.contribute", text=text, repository=SHOP, **fields)


def quoting(person, said, text, **fields):
    session = HostSession(person.agent)
    session.post(prompt(said))
    evidence = [{"quote": said}]
    return person.agent(
        "memory.contribute", text=text, evidence=evidence, task=session.task, **fields
    )


def statuses(person):
    return {claim["text"]: claim["status"] for claim in person.api.claims()}


@pytest.mark.parametrize(("earlier", "later"), REVERSALS)
def test_a_users_later_word_replaces_their_earlier_one(writer, earlier, later):
    write(writer, earlier)
    answer = write(writer, later)
    assert statuses(writer) == {earlier: "superseded", later: "active"}
    assert earlier in answer["warnings"][0]
    assert writer.agent.recalled(earlier) == [later]


@pytest.mark.parametrize(("earlier", "later"), [*REVERSALS, (STRIPE, ADYEN)])
def test_a_teammates_word_is_delivered_before_it_and_both_are_disputed(
    writer, teammate, earlier, later
):
    old, new = write(writer, earlier)["id"], write(teammate, later)["id"]
    answer = writer.agent("memory.recall", query=earlier)
    assert [(item["id"], item["disputed"]) for item in answer["items"]] == [
        (new, True),
        (old, True),
    ]
    assert f"disputed: seems to contradict the newer {new[:8]}" in answer["context"]
    assert writer.agent.recalled(earlier, limit=1) == [later]
    assert [claim["id"] for claim in writer.api("memory.review")["items"]] == [new]


def test_hooks_deliver_a_dispute_together_with_the_newer_first(writer, teammate, reader):
    old = write(writer, STRIPE, files=["pay/stripe.py"])["id"]
    new = write(teammate, ADYEN)["id"]
    session = HostSession(reader.agent)
    briefing = session.hook("session_start")["context"]
    assert f"{new[:8]} (disputed) {ADYEN}\n{old[:8]} (disputed) {STRIPE}" in briefing
    context = session.hook("file_read", paths=["pay/stripe.py"])["context"]
    assert context.index(ADYEN) < context.index(STRIPE)


@pytest.mark.parametrize(
    ("action", "left"),
    [("replace", [ADYEN]), ("keep_earlier", [STRIPE]), ("accept", [ADYEN, STRIPE])],
)
def test_review_settles_a_dispute_in_one_step(writer, teammate, action, left):
    write(writer, STRIPE)
    new = write(teammate, ADYEN)["id"]
    assert f'value="{action}"' in writer.browser.get("/brains/shop/review/").text
    writer.browser.post("/brains/shop/review/decide/", {"action": action, "claim": f"{new}:1"})
    run_jobs()
    items = writer.agent("memory.recall", query="payments")["items"]
    assert sorted((item["text"], item["disputed"]) for item in items) == [(t, False) for t in left]
    assert writer.api("memory.review")["waiting"] == 0


def test_a_change_that_the_user_only_mentions_replaces_what_they_had_said(writer, teammate):
    HostSession(writer.agent).play(
        prompt("Remember: we use Poetry."), reply("We use Poetry, then.")
    )
    HostSession(writer.agent).play(prompt("We switched from Poetry to uv. Add httpx."))
    HostSession(writer.agent).play(prompt("We switched from Jest to Vitest. Replace uv with pip."))
    assert teammate.agent.recalled("Do we use Poetry?") == ["We switched from Poetry to uv."]
    assert writer.agent.recalled("Poetry")[0] == "We switched from Poetry to uv."
    assert not any("use Poetry" in text for text in writer.agent.recalled("Poetry"))
    assert len(writer.api.claims()) == 2


def test_an_agent_replaces_only_with_its_users_later_words(writer):
    write(writer, "We use Poetry.")
    session = HostSession(writer.agent)
    session.post(reply(finding := "We switched from Poetry to uv."))
    writer.agent(
        "memory.contribute", text=finding, evidence=[{"quote": finding}], task=session.task
    )
    assert set(statuses(writer).values()) == {"active"}

    write(writer, "The cache is Redis.")
    quoting(writer, "Scrap that, the cache is Memcached.", "The cache is Memcached.")
    assert statuses(writer)["The cache is Redis."] == "superseded"


def test_an_unverified_claim_puts_nothing_in_doubt_for_teammates(writer, teammate):
    write(writer, "We use Poetry.")
    writer.agent("memory.contribute", text="We switched from Poetry to uv.", repository=SHOP)
    [item] = teammate.agent("memory.recall", query="Poetry")["items"]
    assert (item["text"], item["disputed"]) == ("We use Poetry.", False)


def test_an_agent_is_shown_what_its_claim_may_reverse_in_other_words(writer, teammate, semantic):
    old = write(writer, "Transactional email goes out through SendGrid.")["id"]
    write(writer, "Invoices round half-even.")
    said = "Postmark delivers the email."
    answer = quoting(teammate, said, said)
    assert [claim["id"] for claim in answer["similar"]] == [old]
    assert "`replaces`" in answer["next"]

    quoting(teammate, said, said, replaces=old)
    items = writer.agent("memory.recall", query="SendGrid")["items"]
    assert [(item["text"][:8], item["disputed"]) for item in items if item["status"]] == [
        ("Postmark", True),
        ("Transact", True),
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The billing service listens on port 8080.", "The web service listens on port 3000."),
        ("The API runs on port 8080.", "The worker runs on port 8081."),
        ("Staging is deployed from develop.", "Production is deployed from main."),
        ("We use Redis for the cache.", "We also use Redis for rate limits."),
        ("Browser tests are written in Playwright.", "We switched from Jest to Vitest."),
        ("We use Poetry.", "Should we switch from Poetry to uv?"),
    ],
)
def test_look_alikes_both_stand(writer, one, other):
    write(writer, one)
    write(writer, other)
    assert set(statuses(writer).values()) == {"active"}
    assert writer.api("memory.review")["waiting"] == 0


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("We use Poetry.", "We switched from Poetry to uv in the billing service."),
        ("Events go to Kafka.", "We no longer run Kafka ourselves."),
        ("We use Poetry and pytest.", "We switched from Poetry to uv."),
        ("Write shell scripts for bash, not zsh.", "My own terminal runs zsh, not bash."),
        ("We moved from Jest to Vitest.", "We moved from Vitest to Jest in the admin app."),
        ("Run migrations before deploying.", "Run migrations after deploying."),
        ("The limit is 30 seconds.", "The limit is 30 minutes."),
    ],
)
def test_nothing_is_retired_while_part_of_it_may_hold(earlier, later):
    assert relate(earlier, later, 0.9) in (Relation.CONTRADICTS, Relation.NONE)


def test_one_fact_in_three_wordings_is_one_claim_with_three_citations(writer, teammate, reader):
    wordings = (
        "The test database listens on port 5544.",
        "Port 5544 is where the test database listens.",
        "The test database runs on port 5544.",
    )
    ids = [
        quoting(who, text, text)["id"]
        for who, text in zip((writer, teammate, writer), wordings, strict=True)
    ]
    [item] = reader.agent("memory.recall", query="Which port has the test database?")["items"]
    assert {*ids} == {item["id"]}
    assert tuple(citation["quote"] for citation in item["citations"]) == wordings


def test_a_restatement_that_is_a_rule_outlives_the_note(writer):
    write(writer, "The linter runs with `--strict`.")
    rule = write(writer, "The linter is invoked with `--strict`.", standing=True)["id"]
    assert [claim["id"] for claim in writer.api.claims(status="active")] == [rule]


@pytest.mark.parametrize(
    ("earlier", "status"),
    [
        ("We use Poetry to manage Python dependencies.", "superseded"),
        ("We use Poetry for packaging and Ruff for linting.", "active"),
    ],
)
def test_a_change_mentioned_in_a_prompt_ends_or_disputes_a_longer_claim(writer, earlier, status):
    later = "We switched from Poetry to uv."
    HostSession(writer.agent).play(prompt(f"Remember: {earlier}"))
    HostSession(writer.agent).play(prompt(later))
    assert statuses(writer) == {earlier: status, later: "active"}
    assert writer.api("memory.review")["waiting"] == (status == "active")


def test_a_sentence_that_became_a_claim_does_not_also_come_as_an_exchange(writer, semantic):
    text = "The invoice_exporter retries each failed upload five times."
    HostSession(writer.agent).play(prompt(f"Remember: {text}"), reply("Noted."))
    assert HostSession(writer.agent).context_for(f"Why is that? {text}").count(text) == 1


@pytest.mark.parametrize(
    ("given", "files", "folder"),
    [
        ("app.js", ["web/app.js"], "web"),
        ("src/theme.css", ["web/src/theme.css"], "web"),
        ("api/app.js", ["api/app.js"], ""),
    ],
)
def test_a_path_may_start_at_the_sessions_package(writer, given, files, folder):
    text = "Buttons get their colours from themeTokens."
    session = HostSession(writer.agent, folder="web")
    session.post(prompt(text), edit("web/src/theme.css"))
    evidence = [{"quote": text}]
    writer.agent(
        "memory.contribute", text=text, evidence=evidence, task=session.task, files=[given]
    )
    (claim,) = writer.api.claims()
    assert (claim["files"], claim["folder"] or "") == (files, folder)


def test_a_very_long_word_does_not_hang_the_comparison(writer):
    writer.api("memory.contribute", text="We deploy the gateway with Ansible.")
    text = f"We do not deploy the gateway with {'a' * 200}, and moved from {'b' * 200} today."

    assert writer.api("memory.contribute", text=text)["status"] == "active"
