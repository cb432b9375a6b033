import pytest

from tests.support.sessions import A_FIX, HostSession, prompt

NOTE = "Remember: invoices round half-even."


@pytest.fixture
def learned(writer):
    HostSession(writer.agent).play(prompt(f"{NOTE} Now tidy the ledger."))
    return writer.api.claims()[0]


def test_accepting_an_unverified_claim_gives_it_to_everyone(writer, teammate):
    claim = writer.agent("memory.contribute", text="Refunds take five days.")["id"]
    assert [row["id"] for row in teammate.api("memory.review", unverified=True)["items"]] == [claim]
    teammate.api("memory.accept", id=claim, reason="Checked with finance")
    assert teammate.agent.recalled("refunds") == ["Refunds take five days."]
    last = teammate.api("memory.inspect", id=claim)["revisions"][-1]
    assert (last["action"], last["user"], last["reason"]) == (
        "accepted",
        "teammate",
        "Checked with finance",
    )


def test_a_withdrawn_claim_leaves_recall_and_takes_its_raw_text_along(writer, learned):
    assert writer.api("memory.withdraw", id=learned["id"], reason="Wrong")["status"] == "withdrawn"
    assert writer.api.recalled("invoices") == []
    answer = writer.api("memory.recall", query="ledger")
    assert [item["text"] for item in answer["items"]] == ["[…] Now tidy the ledger."]
    assert "half-even" not in str(answer)


def test_a_span_that_a_live_claim_also_cites_stays_in_recall(writer):
    writer.api("source.import", title="Guide", text="Deploy at noon.")
    evidence = [{"quote": "Deploy at noon."}]
    writer.agent("memory.contribute", text="Deploy at 13:00.", evidence=evidence)
    assert writer.api.recalled("deploy") == ["Deploy at noon."]
    writer.agent("memory.contribute", text="We deploy at noon.", evidence=evidence)
    assert (
        writer.api("memory.recall", query="deploy")["items"][0]["citations"][0]["quote"]
        == "Deploy at noon."
    )


@pytest.mark.parametrize(
    "again",
    [
        NOTE,
        "Remember that we round invoices half-even",
        "Remember: customer invoices round half-even",
    ],
)
def test_a_withdrawn_claim_is_not_learned_again(writer, teammate, learned, again):
    writer.api("memory.withdraw", id=learned["id"], reason="Wrong")
    HostSession(teammate.agent).play(prompt(again))
    assert (
        teammate.agent("memory.contribute", text="Invoices round half-even.")["status"]
        == "withdrawn"
    )
    assert [claim["status"] for claim in writer.api.claims()] == ["withdrawn"]
    assert teammate.api.recalled("invoices") == []


def test_withdrawing_a_claim_does_not_block_its_correction(writer, learned):
    writer.api("memory.withdraw", id=learned["id"], reason="Wrong")
    HostSession(writer.agent).play(prompt("Remember: invoices round half-up."))
    assert writer.api.claims()[0]["status"] == "active"


def test_restoring_gives_back_the_earlier_status_and_no_better(writer, learned):
    unverified = writer.agent("memory.contribute", text="Refunds take five days.")
    both = [{"id": learned["id"]}, {"id": unverified["id"]}]
    writer.api("memory.curate", action="withdraw", claims=both, reason="Doubtful")
    restored = writer.api("memory.curate", action="restore", claims=both)["items"]
    assert [claim["status"] for claim in restored] == ["active", "unverified"]
    assert learned["text"] in writer.api.recalled("invoices")


def test_a_correction_supersedes_the_claim_and_keeps_its_pin(writer, learned):
    writer.api("memory.pin", id=learned["id"])
    new = writer.api(
        "memory.correct", id=learned["id"], text="Invoices round half-up.", reason="Law"
    )
    assert (new["status"], new["pinned"], new["repository"]) == (
        "active",
        True,
        learned["repository"],
    )
    assert writer.api.recalled("invoices") == ["Invoices round half-up."]
    assert writer.api("memory.review")["waiting"] == 0


def test_a_decision_on_a_stale_revision_is_refused(writer, teammate, learned):
    teammate.api("memory.pin", id=learned["id"], revision=learned["revision"])
    stale = {"id": learned["id"], "revision": learned["revision"]}
    assert writer.api.refusal("memory.withdraw", reason="Wrong", **stale)[0] == 409
    assert writer.api.refusal("memory.correct", text="Other.", **stale)[0] == 409


def test_a_bulk_decision_changes_all_or_nothing(writer, learned):
    unverified = writer.agent("memory.contribute", text="Refunds take five days.")
    both = [{"id": learned["id"]}, {"id": unverified["id"]}]
    assert "unverified" in writer.api.refusal("memory.curate", action="pin", claims=both)[1]
    assert writer.api.claims(pinned=True) == []


def test_a_stale_correction_in_the_portal_keeps_what_was_typed(writer, learned):
    writer.api("memory.pin", id=learned["id"])
    form = {"revision": learned["revision"], "text": "My typed words", "kind": "note"}
    page = writer.browser.post(f"/brains/shop/claims/{learned['id']}/correct/", form).text
    assert "has changed since you read it" in page
    assert "My typed words" in page


def test_a_correction_of_an_erased_claim_can_be_saved_as_a_new_one(writer, learned):
    writer.api("memory.erase", id=learned["id"])
    address = f"/brains/shop/claims/{learned['id']}/correct/"
    form = {"revision": learned["revision"], "text": "My typed words", "kind": "fact"}
    page = writer.browser.post(address, form).text
    assert "has been erased" in page
    assert "My typed words" in page
    assert 'action="/brains/shop/claims/new/"' in page
    assert writer.browser.get(address).status_code == 404


def test_a_decision_on_an_erased_claim_leads_back_to_the_inbox(writer, learned):
    writer.api("memory.erase", id=learned["id"])
    form = {"action": "accept", "claim": f"{learned['id']}:{learned['revision']}"}
    page = writer.browser.post("/brains/shop/review/decide/", form, follow=True)
    assert page.redirect_chain == [("/brains/shop/review/", 302)]
    assert "no such claim" in page.text


@pytest.mark.parametrize(("replace", "left"), [(True, 1), (False, 2)])
def test_a_reviewer_settles_a_contradiction(writer, replace, left):
    writer.api("memory.contribute", text="The staging port is 8100.")
    held = writer.agent("memory.contribute", text="The staging port is 8200.")
    writer.api("memory.accept", id=held["id"], replace=replace)
    assert (len(writer.api.recalled("port")), writer.api("memory.review")["waiting"]) == (left, 0)


def test_a_pinned_claim_is_delivered_whole_at_session_start(writer, reader, learned):
    whole = f"/c/{learned['id'][:8]}"
    assert whole not in HostSession(reader.agent).hook("session_start")["context"]
    writer.api("memory.pin", id=learned["id"])
    assert whole in HostSession(reader.agent).hook("session_start")["context"]


def test_receipts_say_which_task_received_a_claim_and_why(writer, reader, learned):
    session = HostSession(reader.agent)
    session.context_for("How do invoices round?")
    receipt, headline = writer.api("memory.receipts", id=learned["id"])["items"]
    assert headline["why"] == "Given at session start, as a headline"
    assert (receipt["task"], receipt["user"], receipt["occasion"]) == (
        session.task,
        "reader",
        "prompt",
    )
    assert receipt["scores"]["keyword"] > 0
    assert receipt["why"].startswith("Matched a prompt, keyword")


@pytest.mark.parametrize("origin", ["source", "device"])
def test_one_action_withdraws_all_that_came_from_a_session_or_device(
    manager, writer, teammate, origin
):
    manager.api("memory.contribute", text="Invoices round half-even.")
    HostSession(teammate.agent).play(prompt("Remember: refunds take five days."))
    session = HostSession(writer.agent).play(prompt(NOTE), *A_FIX)
    writer.agent("memory.contribute", text="Caches are warm.", task=session.task)
    devices = {token["id"]: token["device_id"] for token in manager.api("token.list")["items"]}
    named = {
        "source": writer.api("source.list")["items"][0]["id"],
        "device": devices[writer.agent.id],
    }
    withdrawn = manager.api("memory.withdraw_learned", reason="Stolen", **{origin: named[origin]})
    assert sorted(claim["kind"] for claim in withdrawn["items"]) == ["fix", "note"]
    assert len(manager.api.claims(status="active")) == 2


def test_only_a_manager_withdraws_another_users_device(manager, writer, teammate):
    device = writer.api("token.list")["items"][0]["device_id"]
    assert teammate.api.refusal("memory.withdraw_learned", device=device, reason="No")[0] == 403


def test_the_review_page_makes_as_many_queries_for_many_claims_as_for_few(
    writer, django_assert_max_num_queries
):
    browser, counts = writer.browser, []
    writer.api("source.import", title="Guide", text="Deploy at noon.")
    for batch in (range(1), range(1, 6)):
        for number in batch:
            writer.api("memory.contribute", text=f"Box{number} has port 1.")
            writer.agent("memory.contribute", text=f"Box{number} has port 2.")
            writer.agent(
                "memory.contribute", text=f"Deploy at {number}.", evidence=[{"quote": "Deploy"}]
            )
        with django_assert_max_num_queries(40) as queries:
            assert browser.get("/brains/shop/review/").status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_correction_into_what_another_claim_says_keeps_the_pin(writer):
    old = writer.api("memory.contribute", text="Jobs wait in Redis.")["id"]
    duplicate = writer.api("memory.contribute", text="The queue is SQS.")["id"]
    writer.api("memory.pin", id=old)
    corrected = writer.api("memory.correct", id=old, text="The queue is SQS.")
    assert (corrected["id"], corrected["pinned"]) == (duplicate, True)
