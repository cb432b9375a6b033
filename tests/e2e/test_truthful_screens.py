"""After a double click, a reload, Back or a stale form, the screen says what is so."""

import re
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.e2e.chromium import audit
from tests.e2e.test_portal import post
from tests.support.sessions import HostSession, prompt


@pytest.fixture
def home(team, page):
    page.wait_for_url("**/")
    return f"/brains/{team.brain}"


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_a_stale_form_undoes_nobodys_change_and_a_loss_is_confirmed(team, page, home):
    team.call("policy.set_capture", share_sessions=True, excluded_paths=["a/", "b/"])
    HostSession(team.call).post(prompt("Tidy the exports."))
    page.goto(f"{home}/capture/")
    team.call("policy.set_capture", share_sessions=False, retention_days=90, excluded_paths=["c/"])
    page.get_by_label("Characters kept").fill("9000")
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("all but 9,000 characters")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    assert team.call("policy.inspect")["capture"]["max_characters"] == 16_000
    click(page, "Save and remove")
    expect(page.get_by_label("Days to keep")).to_have_value("90")
    saved = team.call("policy.inspect")["capture"]
    assert (saved["share_sessions"], saved["excluded_paths"]) == (False, ["c/"])
    assert saved["max_characters"] == 9000


def test_two_changes_to_one_field_are_a_conflict_until_it_is_saved_again(team, page, home):
    page.goto(f"{home}/budgets/")
    team.call("policy.set_budgets", prompt_bytes=1200)
    page.get_by_label("With a prompt").fill("900")
    click(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("was changed to “1200”")
    assert team.call("policy.inspect")["budgets"]["prompt_bytes"] == 1200
    click(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    assert team.call("policy.inspect")["budgets"]["prompt_bytes"] == 900


def test_an_edit_conflict_holds_through_a_reload(team, page, home):
    made = team.call("page.create", title="Runbook", text="First.")
    page.goto(made["url"])
    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("Text").fill("Mine.")
    team.call("page.update", id=made["id"], base_revision=1, text="Theirs.")
    for _ in range(2):
        click(page, "Save")
        expect(page.get_by_role("heading", name="Your edit conflicts")).to_be_visible()
        assert team.call("page.inspect", id=made["id"])["text"] == "Theirs."
        page.reload()
        expect(page.get_by_label("Text")).to_have_value("Mine.")
    click(page, "Save")
    click(page, "Merge and save")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    assert team.call("page.inspect", id=made["id"])["text"] == "Mine."


def test_an_abandoned_draft_does_not_take_over_a_missing_page(team, page, home):
    index = team.call("page.create", title="Index", text="See [[On call]].")
    page.goto(f"{home}/wiki/")
    page.get_by_role("banner").get_by_role("link", name="New page").click()
    page.get_by_label("Title").fill("Abandoned")
    blank = page.url
    page.goto(index["url"])
    page.get_by_role("link", name="On call").click()
    expect(page.get_by_label("Title")).to_have_value("On call")
    page.goto(blank)
    expect(page.get_by_label("Title")).to_have_value("Abandoned")


def test_an_invitation_survives_reload_back_and_a_double_click(team, page, visit, home):
    page.goto(f"{home}/members/")
    click(page, "Create invitation")
    link = re.search(r"http\S+/join/[\w-]+/", page.locator(".notice code").inner_text())[0]
    page.reload()
    expect(page.get_by_role("heading", name="Members")).to_be_visible()
    page.get_by_role("link", name="Tokens").click()
    expect(page.get_by_role("heading", name="Tokens")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Members")).to_be_visible()

    newcomer, name = visit(link), f"nia-{uuid4().hex[:6]}"
    newcomer.get_by_label("Username").fill(name)
    for field in newcomer.locator("[type=password]").all():
        field.fill("a long phrase")
    newcomer.get_by_role("button", name="Create account and join").dblclick(delay=30)
    newcomer.wait_for_url(f"**{home}/")
    newcomer.goto("/")

    click(page, "Revoke")
    expect(page.get_by_role("status")).to_contain_text("has already used this invitation")
    expect(page.get_by_role("heading", name="Members")).to_be_visible()
    page.problems[:] = [each for each in page.problems if "409" not in str(each)]

    page.reload()
    page.get_by_role("listitem").filter(has_text=name).get_by_role("link").click()
    expect(page.get_by_role("heading", name=f"Remove {name}?")).to_be_visible()
    audit(page)
    click(page, "Remove")
    expect(page.get_by_role("status")).to_contain_text("Role removed.")


def test_pairing_offers_the_brain_that_it_began_from_and_takes_a_double_click(
    server, team, page, home
):
    server.issue_token(server.owner_username, "a-first-brain")
    page.goto(f"{home}/connect/")
    started = post(f"{server.url}/api/pairing/start", device_name="laptop")
    page.goto(started["verification_url"])
    page.get_by_role("button", name="Approve").dblclick(delay=30)
    expect(page.get_by_role("heading", name="Connected")).to_be_visible()
    paired = post(f"{server.url}/api/pairing/poll", device_code=started["device_code"])
    assert paired["brain"] == team.brain
    page.reload()
    expect(page.get_by_role("heading", name="Connected")).to_be_visible()


def test_a_bad_filter_is_shown_on_its_page(page, home):
    page.goto(f"{home}/claims/?status=nonsense")
    expect(page.get_by_role("heading", name="Claims", exact=True)).to_be_visible()
    expect(page.get_by_role("status")).to_contain_text("status")


def test_an_opened_result_shows_its_passage_and_its_title(team, page, home):
    parts = [f"# Part {number}\n\n{'Filler words. ' * 40}" for number in range(30)]
    parts[20] = "# Part 20\n\nThe kestrel queue drains at noon."
    team.call("source.import", title="Operations manual", text="\n\n".join(parts))
    page.goto(f"{home}/search/?q=kestrel")
    page.locator("a.result").first.click()
    expect(page.locator(".excerpt.linked")).to_contain_text("kestrel")
    expect(page.locator(".excerpt.linked")).to_be_in_viewport()
    expect(page.get_by_role("banner").get_by_text("Operations manual")).to_be_in_viewport()


def test_the_graph_marks_what_is_superseded_and_works_on_a_phone(team, page, home):
    typed = {"subject": "staging", "predicate": "port"}
    team.call("memory.contribute", text="Staging uses port 8100.", value="8100", **typed)
    text = "Staging uses port 8200, as config.py sets from event.id and request.port."
    claim = team.call("memory.contribute", text=text, value="8200", **typed)["id"]
    page.goto(f"{home}/graph/?node=claim:{claim}")
    expect(page.locator(".node.superseded")).to_contain_text("8100")
    expect(page.locator(".node.file text")).to_have_text(["config.py"])
    page.set_viewport_size({"width": 375, "height": 700})
    row = page.get_by_role("listitem").filter(has_text="8100")
    expect(row).to_be_in_viewport()
    expect(row).to_contain_text("superseded")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
