from datetime import date

import pytest

from memory import tasks
from memory.language.errors import is_about_error
from memory.search.query import period_in
from tests.support.sessions import SHOP, HostSession, prompt

RULE = "Invoices round half-even."


def turn(speaker, text, day="2025-01-10"):
    return {"speaker": speaker, "text": text, "at": f"{day}T10:00:00Z"}


def test_the_reply_to_a_matching_turn_is_found(writer):
    turns = [turn("Ana", "Which region hosts the archive?"), turn("Ben", "Frankfurt, since May.")]
    writer.api("source.import", title="Chat", turns=[*turns, turn("Ana", "Lunch?")])
    assert writer.api.recalled("archive region") == [each["text"] for each in turns]


def test_a_named_author_or_date_decides_between_equals(writer):
    said = {
        ("Ana Ruiz", "2025-03-04"): "Deploys need a review.",
        ("Ben", "2025-03-20"): "Deploys need a ticket.",
        ("Cy", "2025-06-02"): "Deploys need a window.",
    }
    for (speaker, day), text in said.items():
        writer.api("source.import", title="Chat", turns=[turn(speaker, text, day)])
    for question, word in {
        "What does ana say deploys need?": "review",
        "What did deploys need on 20 March 2025?": "ticket",
        "What did deploys need on 2025-03-04?": "review",
        "What did deploys need in June?": "window",
    }.items():
        assert word in writer.api.recalled(question)[0], question


@pytest.mark.parametrize(
    ("better", "worse"),
    [
        ({"repository": SHOP}, {}),
        ({}, {"by": "agent"}),
        ({}, {"valid_from": "2020-01-01T00:00:00Z"}),
    ],
    ids=["scope", "trust", "freshness"],
)
def test_scope_trust_and_freshness_decide_between_equals(writer, better, worse):
    for text, options in (("Caching suits prices.", better), ("Caching slows builds.", worse)):
        caller = getattr(writer, options.get("by", "api"))
        caller("memory.contribute", text=text, **{k: v for k, v in options.items() if k != "by"})
    assert writer.api.recalled("caching", repository=SHOP) == [
        "Caching suits prices.",
        "Caching slows builds.",
    ]


@pytest.fixture
def cited(writer):
    text = f"{RULE} Credit notes need two signatures."
    source = writer.api("source.import", title="Billing", text=text)["id"]
    writer.api("memory.contribute", text=RULE, evidence=[{"source": source, "quote": RULE}])


def test_a_claim_stands_in_for_the_words_that_it_cites(writer, cited):
    answer = writer.api("memory.recall", query="How do invoices round?")
    assert ([item["kind"] for item in answer["items"]], answer["omitted"]) == (["note"], 0)


def test_the_rest_of_a_cited_passage_still_answers(writer, cited):
    assert writer.api.recalled("Do invoices round, and do credit notes need signatures?") == [
        RULE,
        "[…] Credit notes need two signatures.",
    ]
    assert writer.api.recalled("signatures") == [f"{RULE} Credit notes need two signatures."]


def test_a_hook_does_not_follow_a_claim_with_its_passage(reader, cited):
    session = HostSession(reader.agent)
    assert RULE in session.context_for("How do invoices round?")
    assert session.context_for("How do invoices round?") == ""


def test_a_prompt_without_a_topic_gets_nothing(reader, writer):
    writer.api("memory.contribute", text="Why? Do it, run it, continue, go on, and say thanks.")
    for text in ("?", "do it", "continue", "Thanks!", "ok, go on", "run it"):
        assert HostSession(reader.agent).context_for(text) == "", text
    assert writer.api.recalled("continue")


def test_the_threshold_is_the_brains_unless_a_call_names_one(manager, semantic):
    manager.api("memory.contribute", text="Refunds are sent back to the card within five days.")
    tasks.embed_entries()
    question = "How long until a customer gets their money returned?"
    manager.browser.post("/brains/shop/explain/threshold/", {"threshold": "0.9"})
    assert manager.api("policy.inspect_recall") == {"threshold": 0.9}
    assert manager.api.recalled(question) == []
    assert HostSession(manager.agent).context_for(question) == ""
    assert manager.api.recalled(question, threshold=0.3)
    manager.browser.post("/brains/shop/explain/threshold/", {"threshold": ""})
    assert manager.api.recalled(question)


def test_an_explanation_adds_up_and_names_each_cut(writer, cited, semantic):
    for text in ("Invoices round <b>once</b>, " + "at the end, " * 30, "Cats purr."):
        writer.api("memory.contribute", text=text)
    tasks.embed_entries()
    asked = {"query": "How do invoices round?", "budget_bytes": 500}
    explained = writer.api("memory.explain", **asked)
    assert explained["context"] == writer.api("memory.recall", **asked)["context"]
    assert {each["item"]["text"][:30]: each["cut"] for each in explained["candidates"]} == {
        RULE: None,
        f"{RULE} Cred": "repeats",
        "Invoices round <b>once</b>, at": "budget",
        "Cats purr.": "unrelated",
    }
    for each in explained["candidates"]:
        parts = [*each["scores"].values(), *each["signals"].values()]
        assert sum(parts) == pytest.approx(each["total"], abs=0.02)
    page = writer.browser.get("/brains/shop/explain/", {"query": asked["query"]}).text
    assert all(
        part in page for part in ("Repeats another", "&lt;recollect-memory&gt;", "&lt;b&gt;")
    )


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("on May 3rd, 2023", "2023-05-03", "2023-05-03"),
        ("the 3rd of Sept. 2023", "2023-09-03", "2023-09-03"),
        ("February 2024", "2024-02-01", "2024-02-29"),
        ("in 2022", "2022-01-01", "2022-12-31"),
        ("on 31 February 2023", "2023-02-01", "2023-02-28"),
        ("Yesterday", "2025-06-14", "2025-06-14"),
        ("two weeks ago", "2025-05-29", "2025-06-04"),
        ("it may use 2048 bytes, so march on", None, None),
    ],
)
def test_dates_are_read_as_people_write_them(text, first, last):
    period = period_in(text, date(2025, 6, 15))
    assert (period and (str(period.first), str(period.last))) == (first and (first, last))


@pytest.mark.parametrize(
    ("claim", "error", "applies"),
    [
        ("ECONNREFUSED means: run make db", "Error: connect ECONNREFUSED 127.0.0.1:5432", True),
        ("ECONNREFUSED means: run make db", "Error: listen EADDRINUSE 127.0.0.1:5432", False),
        (
            "`/a/b/x.sh: line 3: jq: command not found`",
            "/c/x.sh: line 9: jq: command not found",
            True,
        ),
        ("`x.sh: line 3: jq: command not found`", "x.sh: line 3: yq: command not found", False),
        ("failed with `assert 3 == 4`", "assert 3 == 4", True),
        ("failed with `AssertionError: assert 3 == 4`", "AssertionError: assert 9 == 1", False),
        ("failed with `KeyError: 'sku'`", "KeyError: 'price'", False),
    ],
)
def test_a_fix_applies_to_its_own_error_only(claim, error, applies):
    assert is_about_error(claim, error) is applies


def test_with_the_model_a_reply_is_found_and_chance_likeness_is_not(writer, semantic):
    turns = [turn("Ana", "Which queue do we use for emails?"), turn("Ben", "SQS, the FIFO one.")]
    writer.api("source.import", title="Chat", turns=turns)
    for text in ("We pin pandas 2.0 and/or numpy in the lock file.", "部署前先运行migrate命令"):
        writer.api("memory.contribute", text=text)
    tasks.embed_entries()
    assert "SQS, the FIFO one." in writer.api.recalled("Which queue do we use for emails?")
    assert writer.api.recalled("Convert 2.0 cups of flour and/or sugar to grams") == []
    assert writer.api.recalled("今天天气怎么样，先去跑步还是先吃饭") == []


def test_a_hook_gives_one_text_once_however_many_sources_hold_it(writer):
    for title in ("Guide", "Copy of the guide"):
        writer.api("source.import", title=title, text=RULE)
    writer.api("memory.contribute", text=RULE)
    session = HostSession(writer.agent)
    assert [session.context_for("invoice rounding").count(RULE) for _ in range(2)] == [1, 0]
    assert writer.api.recalled("invoice rounding") == [RULE]


def test_a_users_own_question_is_no_answer_to_it(writer):
    writer.api("memory.contribute", text=RULE)
    HostSession(writer.agent).post(prompt("How do invoices round?"))
    assert writer.api.recalled("How do invoices round?") == [RULE]


def test_a_common_file_name_means_the_one_at_the_root(writer):
    writer.api("memory.contribute", text="The Makefile needs GNU make.")
    session = HostSession(writer.agent)
    assert session.hook("file_read", paths=["vendor/x/Makefile"])["context"] == ""
    assert "GNU" in session.hook("file_read", paths=["Makefile"])["context"]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            'On "OperationalError: connection refused", start the database.',
            'OperationalError: connection to server at "localhost" failed: Connection refused',
        ),
        (
            "TS2345 comes from stale types.",
            "error TS2345: Argument of type 'Foo' is not assignable",
        ),
    ],
)
def test_a_fix_may_give_its_error_more_briefly(text, error):
    assert is_about_error(text, error)
