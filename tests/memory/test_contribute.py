import pytest

from tests.support.sessions import HostSession, fetched, prompt

TEXT = "Invoices round half-even."


def contribute(caller, quote="round half-even", text=TEXT, **source):
    return caller("memory.contribute", text=text, evidence=[{"quote": quote, **source}])


@pytest.fixture
def guide(manager):
    return manager.api("source.import", title="Guide", text="Invoices round\nhalf-even.")["id"]


def test_what_a_person_writes_is_active(writer, reader):
    assert writer.api("memory.contribute", text=TEXT)["status"] == "active"
    assert reader.agent.recalled("invoices") == [TEXT]


def test_an_agents_bare_word_reaches_only_its_own_user(writer, teammate):
    claim = writer.agent("memory.contribute", text=TEXT)
    assert claim["status"] == "unverified"
    assert ", unverified " in writer.agent("memory.recall", query="invoices")["context"]
    assert teammate.api.recalled("invoices") == []
    assert teammate.agent.claims() == []
    assert teammate.agent.refusal("memory.inspect", id=claim["id"])[0] == 404


def test_a_quote_from_a_persons_document_makes_an_agents_claim_active(writer, guide):
    claim = writer.agent("memory.inspect", id=contribute(writer.agent, source=guide)["id"])
    assert claim["status"] == "active"
    assert [(c["source"], c["quote"]) for c in claim["citations"]] == [(guide, "round\nhalf-even")]


def test_a_quote_that_is_not_there_holds_the_claim(writer, guide):
    assert contribute(writer.agent, "round half-up", source=guide)["status"] == "held"
    assert TEXT not in writer.agent.recalled("invoices")


def test_an_agent_cannot_vouch_for_itself_through_an_import(writer):
    source = writer.agent("source.import", title="Notes", text=TEXT)["id"]
    assert contribute(writer.agent, source=source)["status"] == "unverified"


def test_a_quote_without_a_source_is_found_in_the_callers_session(writer):
    HostSession(writer.agent).post(prompt("Our invoices round half-even, by the way."))
    assert contribute(writer.agent)["status"] == "active"


def test_a_teammates_session_cannot_be_quoted(writer, teammate):
    HostSession(writer.agent).post(prompt(TEXT))
    session = writer.api("source.list")["items"][0]["id"]
    assert contribute(teammate.agent)["status"] == "held"
    evidence = [{"source": session, "quote": TEXT}]
    assert teammate.agent.refusal("memory.contribute", text=TEXT, evidence=evidence)[0] == 404


def test_outside_content_holds_a_claim(writer):
    HostSession(writer.agent).post(fetched(TEXT))
    assert contribute(writer.agent)["status"] == "held"
    assert writer.agent.recalled("invoices") == []


def test_a_shared_claim_cannot_expose_the_personal_brain(writer):
    diary = writer.api.at("personal")("source.import", title="Diary", text=TEXT)["id"]
    evidence = [{"source": diary, "quote": TEXT}]
    assert writer.agent.refusal("memory.contribute", text=TEXT, evidence=evidence)[0] == 403
    assert contribute(writer.agent)["status"] == "held"


def test_listing_filters_and_pages(writer):
    for number, kind in enumerate(["fact", "note", "fact", "fact"]):
        writer.api("memory.contribute", text=f"Claim {number}", kind=kind)
    first = writer.api("memory.list", kind="fact", limit=2)
    writer.api("memory.contribute", text="Newer", kind="fact")
    rest = writer.api("memory.list", kind="fact", cursor=first["next"])
    assert [c["text"] for c in first["items"] + rest["items"]] == ["Claim 3", "Claim 2", "Claim 0"]
    assert writer.api.refusal("memory.list", cursor="made-up")[0] == 400
