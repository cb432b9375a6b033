from concurrent.futures import ThreadPoolExecutor

import pytest

from recollect_client.client import RecollectError

FRIDAY, MONDAY = "Releases ship every Friday.", "Releases ship every Monday."


@pytest.fixture
def plan(writer):
    return writer.api("page.create", title="release-plan", text=FRIDAY)


def tree(person):
    return [(page["title"], page["depth"]) for page in person.api("page.list")["items"]]


def test_agents_recall_the_current_revision_only(writer, reader, plan):
    saved = writer.api("page.update", id=plan["id"], base_revision=1, text=MONDAY)
    (item,) = reader.agent("memory.recall", query="when do releases ship")["items"]
    assert (item["text"], item["title"]) == (MONDAY, "release-plan")
    assert item["citations"][0]["source"] == saved["source"]
    led_to = reader.browser.get(item["citations"][0]["url"])["Location"]
    assert led_to == "/brains/shop/wiki/pages/release-plan/"


def test_a_claim_follows_its_quote_and_goes_to_review_when_it_is_gone(writer, plan):
    evidence = [{"source": plan["source"], "quote": FRIDAY}]
    claim = writer.agent("memory.contribute", text=FRIDAY, evidence=evidence)["id"]
    writer.api("page.update", id=plan["id"], base_revision=1, text=f"# When\n\n{FRIDAY}")
    (citation,) = writer.api("memory.inspect", id=claim)["citations"]
    led_to = writer.browser.get(citation["passage_url"])["Location"]
    assert led_to == "/brains/shop/wiki/pages/release-plan/#h-when"

    writer.api("page.update", id=plan["id"], base_revision=2, text=MONDAY)
    assert writer.api("memory.inspect", id=claim)["status"] == "held"
    assert writer.browser.get(citation["passage_url"])["Location"].endswith("/history/2/#h-when")


def test_a_taken_title_and_an_old_revision_are_conflicts(writer, teammate, plan):
    status, message = writer.api.refusal("page.create", title="Release Plan")
    assert (status, "“release-plan” already has" in message) == (409, True)
    teammate.api("page.update", id=plan["id"], base_revision=1, text=MONDAY)
    status, message = writer.api.refusal("page.update", id=plan["id"], base_revision=1, text="x")
    assert (status, "teammate has saved revision 2" in message) == (409, True)


def test_of_two_saves_at_once_one_wins(brain):
    """On the real server: a transactional test would flush the rows that migrations make."""
    plan = brain.call("page.create", title="release-plan", text=FRIDAY)

    def save(text):
        try:
            brain.call("page.update", id=plan["id"], base_revision=1, text=text)
        except RecollectError as refusal:
            return refusal.status
        return 200

    with ThreadPoolExecutor() as pool:
        assert sorted(pool.map(save, ["One.", "Another."])) == [200, 409]


def test_the_same_text_with_other_line_ends_is_no_revision(writer):
    page = writer.api("page.create", title="Steps", text="one\ntwo")
    saved = writer.api("page.update", id=page["id"], base_revision=1, text="one\r\ntwo\r\n")
    assert (saved["changed"], saved["revision"]) == (False, 1)


def test_private_text_is_left_out_with_a_warning(writer):
    page = writer.api("page.create", title="Keys", text="Ask <private>Ada</private> first.")
    assert page["warnings"]
    assert "Ada" not in writer.api("page.inspect", id=page["id"])["text"]


def test_history_diff_and_restore(writer, plan):
    writer.api("page.update", id=plan["id"], base_revision=1, text=MONDAY, note="Moved")
    assert writer.api("page.diff", id=plan["id"])["changes"].endswith(f"-{FRIDAY}\n+{MONDAY}")
    assert writer.api.refusal("page.restore", id=plan["id"], revision=1, base_revision=1)[0] == 409
    assert writer.api.refusal("page.restore", id=plan["id"], revision=9)[0] == 404
    writer.api("page.restore", id=plan["id"], revision=1)
    history = writer.api("page.history", id=plan["id"], limit=2)
    assert [row["note"] for row in history["items"]] == ["Restored revision 1", "Moved"]
    older = writer.api("page.history", id=plan["id"], cursor=history["next"])
    assert [row["number"] for row in older["items"]] == [1]
    assert writer.api.recalled("releases ship") == [FRIDAY]


def test_links_outlive_a_new_title_until_another_page_takes_the_old_one(writer, plan):
    def backlinks(slug):
        return [page["title"] for page in writer.api("page.inspect", slug=slug)["backlinks"]]

    writer.api("page.create", title="Home", text="See [[Release Plan]].")
    writer.api("page.update", id=plan["id"], base_revision=1, title="Roadmap")
    assert "/pages/roadmap/" in writer.api("page.inspect", slug="home")["html"]
    assert backlinks("roadmap") == ["Home"]
    writer.api("page.create", title="Release plan")
    assert (backlinks("roadmap"), backlinks("release-plan")) == ([], ["Home"])


def test_pages_move_but_never_into_a_cycle_or_another_brain(writer, outsider):
    a = writer.api("page.create", title="A")["id"]
    b = writer.api("page.create", title="B", parent=a)["id"]
    c = writer.api("page.create", title="C", parent=b)["id"]
    assert tree(writer) == [("A", 0), ("B", 1), ("C", 2)]
    for parent in (a, c, outsider.api("page.create", title="A")["id"]):
        assert writer.api.refusal("page.move", id=a, parent=parent)[0] == 400
    writer.api("page.move", id=b)
    writer.api("page.move", id=a, parent=c)
    assert tree(writer) == [("B", 0), ("C", 1), ("A", 2)]


def test_a_deleted_page_leaves_recall_frees_its_title_and_can_come_back(writer, plan):
    writer.api("page.create", title="Child", parent=plan["id"])
    writer.api("page.delete", id=plan["id"])
    assert (tree(writer), writer.api.recalled("releases ship")) == ([("Child", 0)], [])
    assert writer.api.refusal("page.update", id=plan["id"], base_revision=1, text="x")[0] == 409
    rival = writer.api("page.create", title="Release Plan")
    assert writer.api.refusal("page.restore", id=plan["id"], revision=1)[0] == 409
    writer.api("page.delete", id=rival["id"])
    writer.api("page.restore", id=plan["id"], revision=1)
    assert writer.api.recalled("releases ship") == [FRIDAY]


def test_an_import_cannot_displace_a_page(writer, plan):
    writer.api("source.import", title="Other", ref=f"page:{plan['id']}", text="Unrelated.")
    assert writer.api.recalled("releases ship") == [FRIDAY]


def test_readers_and_agents_only_read_and_outsiders_see_nothing(writer, reader, outsider, plan):
    for caller in (reader.api, writer.agent):
        assert caller("page.inspect", slug="Release Plan")["text"] == FRIDAY
        assert caller.refusal("page.delete", id=plan["id"])[0] == 403
    assert outsider.api.refusal("page.inspect", id=plan["id"])[0] == 404


def test_a_citation_leads_to_its_own_section_among_those_of_one_name(writer):
    text = f"# Deploy\n\n## Steps\n\n{FRIDAY}\n\n# Roll back\n\n## Steps\n\nRevert the tag."
    page = writer.api("page.create", title="Runbook", text=text)
    for quote, anchor in ((FRIDAY, "#h-steps"), ("Revert the tag.", "#h-steps--2")):
        evidence = [{"source": page["source"], "quote": quote}]
        claim = writer.api("memory.contribute", text=quote, evidence=evidence)["id"]
        (citation,) = writer.api("memory.inspect", id=claim)["citations"]
        assert writer.browser.get(citation["passage_url"])["Location"].endswith(anchor)


def test_a_page_without_text_is_found_by_its_title(writer):
    writer.api("page.create", title="Onboarding checklist")
    assert writer.agent.recalled("onboarding") == ["Onboarding checklist"]
