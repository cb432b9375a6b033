from memory.models import Claim
from tests.support.sessions import SHOP, HostSession, prompt


def remember(caller, text, kind="decision", **more):
    return caller("memory.contribute", text=text, kind=kind, **more)["id"]


def topic(person, **names):
    sections = person.api("topic.inspect", **names)["sections"]
    return {row["kind"]: [claim["text"] for claim in row["items"]] for row in sections}


def test_claims_gather_by_repository_folder_and_subject(writer, reader):
    rounding, fix = "Totals in src/billing/tax.py round half-even.", "Retry in src/bill/job.py."
    remember(writer.api, rounding, repository=SHOP)
    remember(writer.api, fix, "fix", repository=SHOP)
    remember(writer.api, "Ask finance about a tax rule.", "procedure")
    typed = {"subject": "tax_rules", "predicate": "status", "value": "frozen"}
    remember(writer.api, "They are frozen.", "fact", **typed)

    index = reader.api("topic.list")
    assert [(row["repository"], row["claims"]) for row in index["repositories"]] == [(SHOP, 2)]
    folders = [(row["folder"], row["claims"]) for row in index["folders"]]
    assert folders == [("src", 2), ("src/bill", 1), ("src/billing", 1)]
    assert [row["claims"] for row in index["subjects"]] == [2]
    assert topic(reader, repository=SHOP) == {"decision": [rounding], "fix": [fix]}
    assert topic(reader, repository=SHOP, folder="src/bill") == {"fix": [fix]}
    assert set(topic(reader, subject="Tax rules")) == {"fact", "procedure"}
    assert set(topic(reader)) == {"fact", "procedure"}


def test_a_withdrawal_shows_at_once(writer):
    claim = remember(writer.api, "Invoices round half-even.", repository=SHOP)
    address = f"/brains/shop/topics/about/?repository={SHOP}"
    assert "half-even" in writer.browser.get(address).text
    writer.api("memory.withdraw", id=claim, reason="Wrong")
    assert "half-even" not in writer.browser.get(address).text
    assert writer.api("topic.list")["repositories"] == []


def test_unverified_and_personal_claims_stay_off_a_teammates_topics(writer, teammate):
    remember(writer.agent, "Use lib/queue/redis.py.")
    remember(writer.api, "I use tabs.", personal=True)
    assert topic(writer) == {"decision": ["Use lib/queue/redis.py."]}
    assert not any(teammate.api("topic.list").values())


def test_a_handover_is_open_until_its_author_leaves_the_next(writer, teammate):
    for person, text in ((writer, "Export."), (teammate, "Refunds."), (writer, "Search.")):
        remember(person.api, text, "handover", repository=SHOP)
    assert topic(writer, repository=SHOP) == {"handover": ["Search.", "Refunds."]}


def test_a_citation_shows_its_quote_but_not_a_private_session(writer, reader):
    HostSession(writer.agent).play(prompt("Remember: We decided to use PostgreSQL for the queue."))
    (section,) = reader.api("topic.inspect", repository=SHOP)["sections"]
    (citation,) = section["items"][0]["citations"]
    assert ("PostgreSQL" in citation["quote"], citation["passage_url"]) == (True, None)


def test_a_long_section_is_read_in_parts(writer):
    for text in ("Tag first.", "Deploy on Mondays.", "Invoices round half-even."):
        remember(writer.api, text)
    (section,) = writer.api("topic.inspect", limit=2)["sections"]
    assert (section["total"], len(section["items"])) == (3, 2)
    assert topic(writer, kind="decision", start=section["next"]) == {"decision": ["Tag first."]}


def test_notes_come_last_and_a_claim_that_is_not_valid_yet_says_from_when(writer):
    remember(writer.api, "The office has a dog.", "note")
    remember(writer.api, "Invoices are in euros.", valid_from="2099-03-01T12:00:00Z")
    assert list(topic(writer)) == ["decision", "note"]
    shown = writer.browser.get("/brains/shop/topics/about/").text
    assert ">from 1 Mar 2099<" in shown
    assert shown.count(">from ") == 1


def test_every_kind_but_preferences_has_a_section(writer):
    for number, kind in enumerate(Claim.Kind):
        remember(writer.api, f"Ledger{number} holds account{number}.", kind.value, personal=False)
    sections = writer.api("topic.inspect")["sections"]
    assert {row["kind"] for row in sections} == set(Claim.Kind.values) - {"preference"}
    assert [row["title"] for row in sections][:8] == [
        "Decisions",
        "Constraints",
        "Fixes",
        "Procedures",
        "Facts",
        "Open handovers",
        "Notes",
        "Investigations",
    ]
    assert writer.api("topic.list")["brain_wide"]["claims"] == len(sections)
