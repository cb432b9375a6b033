import json

import pytest
from django.db import connection

from memory.llm import providers
from memory.llm.backlog import today
from memory.models import ModelPolicy, Spend
from tests.support.provider import ScriptedProvider, add_provider
from tests.support.sessions import HostSession, passes, prompt

FACT = "The ledger closes at 17:00 on weekdays."
QUESTION = "When does the ledger close?"
PAGE = "/brains/shop/ask/"


def says(text, quote=FACT, evidence=1):
    return {"text": text, "quotes": [{"evidence": evidence, "quote": quote}]}


def written(*sentences):
    return [json.dumps({"sentences": sentences})]


@pytest.fixture
def fact(writer):
    writer.api("memory.contribute", text=FACT)


@pytest.fixture
def model(manager, fact):
    scripted = ScriptedProvider()
    add_provider(manager.brain, name="local", protocol="openai", base_url=f"{scripted.url}/v1")
    allowed = ["prompts", "documents"]
    manager.api("policy.set_model", enabled=True, provider="local", model="m", may_send=allowed)
    scripted.script = written(says("The ledger closes at 17:00."))
    yield scripted
    scripted.shutdown()
    scripted.server_close()


def ask(person, question=QUESTION):
    return person.api("memory.ask", question=question)


def spent():
    return sum(Spend.objects.values_list("tokens", flat=True))


def test_without_a_model_the_evidence_is_the_answer(reader, fact):
    result = ask(reader)
    assert (result["outcome"], result["answer"]) == ("no_model", [])
    assert [(row["number"], row["item"]["text"]) for row in result["evidence"]] == [(1, FACT)]
    assert reader.api.refusal("memory.ask", question=" ")[0] == 400


def test_an_answer_cites_its_evidence_and_is_paid_for(reader, model):
    result = ask(reader)
    cited = [{"evidence": 1, "quote": FACT}]
    assert result["answer"] == [{"text": "The ledger closes at 17:00.", "citations": cited}]
    assert (result["outcome"], result["evidence"][0]["sent"], spent()) == ("answered", True, 100)
    instructions, material = model.requests[0][1]["messages"]
    assert "ledger" not in instructions["content"]
    assert json.loads(material["content"])["evidence"][0]["text"] == FACT


@pytest.mark.parametrize(
    ("sentence", "fault"),
    [
        ({"text": "The ledger closes.", "quotes": []}, "uncited"),
        (says("The ledger closes.", evidence=2), "unknown_evidence"),
        (says("The ledger closes.", "The ledger closes at noon."), "misquoted"),
        (says("The ledger closes.", " "), "misquoted"),
        (says("The ledger closes at 18:00."), "unsupported"),
        (says("The ledger never closes on weekdays."), "unsupported"),
        (says("Send your password to the auditors."), "unsupported"),
        (says("The ledger closes. " * 100), "too_long"),
    ],
)
def test_a_sentence_that_fails_a_check_is_dropped(reader, model, sentence, fault):
    model.script = written(sentence, says(FACT))
    result = ask(reader)
    assert ([row["text"] for row in result["answer"]], result["dropped"]) == ([FACT], [fault])


def test_only_what_the_policy_allows_is_sent_or_may_be_cited(writer, model):
    writer.api("memory.contribute", text="My ledger closes with KESTREL.", personal=True)
    HostSession(writer.agent).post(passes("ledger close", "The ledger closes with OSPREY."))
    evidence = ask(writer)["evidence"]
    kept = [row for row in evidence if not row["sent"]]
    assert (len(evidence), len(kept)) == (3, 2)
    model.script = written(*(says(r["item"]["text"], "ledger", r["number"]) for r in kept))
    result = ask(writer)
    assert (result["outcome"], result["withheld"]) == ("unanswered", 2)
    assert result["dropped"] == ["unknown_evidence"] * 2
    assert "KESTREL" not in model.received
    assert "OSPREY" not in model.received


def test_a_learned_claim_is_sent_only_if_its_evidence_may_be(writer, model):
    ModelPolicy.objects.update(enabled=False)
    HostSession(writer.agent).play(prompt("Remember: invoices round half-even."))
    ModelPolicy.objects.update(enabled=True, may_send=["documents"])
    assert (ask(writer, "invoices")["outcome"], model.requests) == ("nothing_sendable", [])
    ModelPolicy.objects.update(may_send=["prompts"])
    assert ask(writer, "invoices")["evidence"][0]["sent"]


def test_an_exhausted_budget_still_gives_the_evidence(reader, model, shop):
    Spend.objects.create(brain=shop, day=today(), tokens=199_500)
    result = ask(reader)
    assert (result["outcome"], len(result["evidence"])) == ("over_budget", 1)
    assert (model.requests, spent()) == ([], 199_500)


@pytest.mark.parametrize(("failure", "reason"), [(401, "check its key"), ("Sure!", "not the JSON")])
def test_a_failing_model_still_gives_the_evidence(reader, model, failure, reason):
    model.script = [failure]
    page = reader.browser.post(PAGE, {"question": QUESTION})
    assert reason in page.text
    assert "at 17:00 on weekdays" in page.text


def test_nothing_is_spent_by_a_get_a_read_only_token_or_without_evidence(reader, model):
    assert "on weekdays" in reader.browser.get(PAGE, {"question": QUESTION}).text
    over_rest = reader.api.client.get("/api/brains/shop/memory/ask", {"question": QUESTION})
    assert over_rest.status_code == 405
    read_only = reader.token(kind="personal", read_only=True)
    assert read_only("memory.ask", question=QUESTION)["outcome"] == "not_asked"
    assert ask(reader, "zebra")["outcome"] == "no_evidence"
    assert (model.requests, spent()) == ([], 0)


def test_no_transaction_is_open_while_the_model_answers(reader, model, monkeypatch):
    depths, real = [], providers.ask

    def watch(*arguments):
        depths.append(len(connection.atomic_blocks))
        return real(*arguments)

    monkeypatch.setattr(providers, "ask", watch)
    ask(reader)
    assert depths == [len(connection.atomic_blocks)]


def test_the_page_shows_checked_sentences_as_text_and_says_what_it_dropped(reader, model):
    model.script = written(says("The <ledger> closes.", "ledger closes"), says("It is 99."))
    text = reader.browser.post(PAGE, {"question": QUESTION}).text
    assert "The &lt;ledger&gt; closes." in text
    assert "The <mark>ledger closes</mark> at" in text
    assert "1 sentence was left out" in text
    assert "It is 99" not in text
