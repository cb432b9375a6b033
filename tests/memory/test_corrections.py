"""A correction keeps its roots, and curation hides talk but never a person's document."""

import pytest

from tests.support.sessions import A_FIX, SHOP, HostSession, prompt, reply
from tests.support.trees import index_folder

PORT = {"text": "The API listens on 8080.", "subject": "api", "predicate": "port", "value": "8080"}
WRONG = "Refunds are approved by the night shift."


@pytest.mark.parametrize("form", [{}, {"value": "8080"}, {"value": "9090"}])
def test_a_typed_claims_value_follows_its_correction_and_can_come_back(writer, form):
    old = writer.api("memory.contribute", **PORT)["id"]
    corrected = writer.api("memory.correct", id=old, text="The API listens on 9090.", **form)
    assert (corrected["predicate"], corrected["value"]) == ("port", "9090")
    writer.api("memory.contribute", **PORT | {"text": "The API is back to 8080."})
    assert writer.agent.recalled("API port") == ["The API is back to 8080."]


def test_an_update_keeps_its_type(writer):
    old = writer.api("memory.contribute", **PORT)["id"]
    new = writer.api("memory.contribute", text="The API moved from 8080 to 9090.", replaces=old)
    assert writer.api("memory.inspect", id=new["id"])["value"] == "9090"


@pytest.mark.parametrize("is_known", [False, True])
def test_a_claims_reason_tells_a_correction_from_an_update(writer, teammate, is_known):
    def ending(claim_id):
        claim = writer.api("memory.inspect", id=claim_id)
        return claim["reason"], claim["revisions"][-1]["user"]

    right = "The finance team signs off every repayment."
    wrong = writer.api("memory.contribute", text=WRONG)["id"]
    outdated = writer.api("memory.contribute", **PORT)["id"]
    if is_known:
        writer.api("memory.contribute", text=right)

    teammate.api("memory.correct", id=wrong, text=right)
    writer.api("memory.contribute", text="The API moved from 8080 to 9090.", replaces=outdated)

    assert ending(wrong) == ("A person corrected it.", "teammate")
    assert ending(outdated) == ("An update replaced it.", "writer")


def test_a_reworded_fix_keeps_its_evidence_and_its_file(writer, reader):
    HostSession(writer.agent).play(*A_FIX)
    old = writer.api("memory.inspect", id=writer.api.claims(kind="fix")[0]["id"])
    corrected = writer.api("memory.correct", id=old["id"], text="The sum must not subtract.")
    new = writer.api("memory.inspect", id=corrected["id"])
    for part, field in (("citations", "quote"), ("anchors", "text")):
        assert [each[field] for each in new[part]] == [each[field] for each in old[part]] != []
    assert (
        "must not subtract"
        in HostSession(reader.agent).hook("file_read", paths=["calc.py"])["context"]
    )


def test_a_quote_of_what_was_corrected_is_kept_for_history_only(writer):
    HostSession(writer.agent).play(prompt("Remember: the API listens on 8080."))
    corrected = writer.api(
        "memory.correct", id=writer.api.claims()[0]["id"], text="The API listens on 9090."
    )
    [citation] = writer.api("memory.inspect", id=corrected["id"])["citations"]
    assert citation["corrected"]
    [item] = writer.agent("memory.recall", query="API listens")["items"]
    assert (item["text"], item["citations"]) == ("The API listens on 9090.", [])


def test_erasing_a_correction_sends_the_original_to_review(writer):
    ids = [writer.api("memory.contribute", text="Deploys are on Monday.")["id"]]
    for day in ("Tuesday", "Friday"):
        ids.append(writer.api("memory.correct", id=ids[-1], text=f"Deploys are on {day}.")["id"])
    writer.api("memory.erase", id=ids[1])
    assert writer.api("memory.inspect", id=ids[0])["superseded_by"] == ids[2]
    writer.api("memory.erase", id=ids[2])
    [waiting] = writer.api("memory.review")["items"]
    assert (waiting["id"], waiting["status"]) == (ids[0], "held")


@pytest.mark.parametrize("operation", ["source.import", "page.create"])
def test_a_wrong_claim_never_hides_the_document_that_it_quotes(writer, operation):
    sentence = "Refunds take 5 days."
    writer.api(operation, title="Policy", text=sentence)
    wrong = writer.agent(
        "memory.contribute", text="Refunds take 9 days.", evidence=[{"quote": sentence}]
    )
    assert wrong["status"] == "held"
    assert writer.agent.recalled("refunds") == [sentence]
    writer.api("memory.withdraw", id=wrong["id"], reason="Wrong")
    assert writer.agent.recalled("refunds") == [sentence]


def test_a_withdrawn_statement_does_not_return_through_an_agent(writer, teammate):
    claim = writer.api("memory.contribute", text=WRONG, repository=SHOP)["id"]
    HostSession(writer.agent).play(
        prompt("Who does what?"), reply(f"Noted: {WRONG} Returns go to Leeds.")
    )
    teammate.agent("source.import", title="Notes", text="Refunds are approved by the night shift")
    writer.api("memory.withdraw", id=claim, reason="Untrue")
    tree = index_folder(teammate.agent, {"team.md": WRONG})["id"]
    teammate.agent("tree.forget", id=tree)
    index_folder(writer.agent, {"team.md": WRONG})
    assert writer.agent.recalled("refunds night shift") == []
    assert writer.agent.recalled("returns Leeds") == ["[…] Returns go to Leeds."]
