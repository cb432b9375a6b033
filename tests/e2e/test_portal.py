"""The portal in a real browser."""

import json
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from recollect_client.client import Client
from tests.e2e.chromium import audit
from tests.support import documents
from tests.support.sessions import A_FIX, HostSession
from tests.support.upstreams import call


def post(url, **body):
    with urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)


def test_from_a_new_brain_to_a_claim_beside_its_evidence(server, page):
    audit(page)
    page.get_by_role("main").get_by_role("link", name="Create a Brain").or_(
        page.get_by_role("banner").get_by_role("link", name="New Brain")
    ).first.click()
    page.get_by_label("Name").fill("Web Shop")
    page.get_by_role("button", name="Create Brain").click()
    page.get_by_role("main").get_by_role("link", name="Connect agent").click()
    expect(page.get_by_text(f"recollect connect {server.url}").first).to_be_visible()

    started = post(f"{server.url}/api/pairing/start", device_name="laptop")
    page.goto(started["verification_url"])
    page.get_by_label("Web Shop").check()
    audit(page)
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name="Open Web Shop").click()
    paired = post(f"{server.url}/api/pairing/poll", device_code=started["device_code"])
    HostSession(Client(server.url, paired["brain"], paired["token"]).call).post(*A_FIX)
    expect(page.get_by_role("img", name="Done")).to_have_count(2, timeout=30_000)
    server.wait_until_idle()

    page.keyboard.press("Control+k")
    page.keyboard.type("search")
    audit(page)
    page.keyboard.press("Enter")
    page.wait_for_url("**/search/")
    page.get_by_role("searchbox").press_sequentially("AssertionError")
    page.wait_for_url("**/brains/web-shop/search/?q=AssertionError&*")
    expect(page.locator("main mark").first).to_contain_text("Assertion")
    audit(page)
    page.get_by_role("link").filter(has_text="Fix: in").click()

    statement = page.locator(".statement")
    evidence = page.get_by_role("region", name="Evidence")
    expect(statement).to_contain_text("changed return a - b to return a + b")
    expect(evidence).to_contain_text("Traceback (most recent call last)")
    assert evidence.bounding_box()["x"] > statement.bounding_box()["x"]


def test_review_in_bulk_then_correct_and_erase(server, page):
    owner = Client(server.url, "review", server.issue_token(server.owner_username, "review"))
    agent = Client(server.url, "review", owner.call("token.renew")["token"])
    owner.call("memory.contribute", text="The staging port is 8100.")
    agent.call("memory.contribute", text="The staging port is 8200.")
    for text in ("Caches are warm.", "Queues are short."):
        agent.call("memory.contribute", text=text, evidence=[{"quote": "Nobody said this."}])

    page.goto("/brains/review/review/")
    case = page.get_by_role("article").filter(has_text="8200")
    expect(case).to_contain_text("The staging port is 8100.")
    case.get_by_role("button", name="Replace the earlier").click()
    expect(page.get_by_role("article")).to_have_count(2)
    page.get_by_label("All", exact=True).check()
    page.locator("#bulk").get_by_label("Reason").fill("Invented")
    page.locator("#bulk").get_by_role("button", name="Withdraw").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()

    page.get_by_role("link", name="Home").click()
    page.get_by_role("link").filter(has_text="8200").click()
    page.get_by_role("link", name="Correct").click()
    page.get_by_label("Statement").fill("The staging port is 8300.")
    page.get_by_role("button", name="Save correction").click()
    expect(page.get_by_role("heading", name="Over time")).to_be_visible()
    page.get_by_role("link", name="Erase…").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Erased.")).to_be_visible()

    statuses = sorted(claim["status"] for claim in owner.call("memory.list")["items"])
    assert statuses == ["held", "superseded", "withdrawn", "withdrawn"]


def test_upload_files_then_pan_zoom_and_walk_the_graph(server, page, tmp_path):
    owner = Client(server.url, "files", server.issue_token(server.owner_username, "files"))
    (tmp_path / "locked.pdf").write_bytes(documents.pdf("Text", password="open"))
    (tmp_path / "AGENTS.md").write_text("Never import web/app.js from shop/tax.py.")
    page.goto("/brains/files/sources/")
    page.get_by_role("link", name="Upload files").click()
    page.get_by_label("Files", exact=True).set_input_files(
        [tmp_path / "locked.pdf", tmp_path / "AGENTS.md"]
    )
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#uploaded li")).to_contain_text(["It is encrypted", "imported"])

    [claim] = owner.call("memory.list")["items"]
    page.goto(claim["url"])
    page.get_by_role("banner").get_by_role("link", name="Graph").click()
    drawing = page.get_by_role("group", name="Neighbourhood")
    node = drawing.locator(".node.file").filter(has_text="shop/tax.py")
    before = node.bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 10)
    page.mouse.down()
    page.mouse.move(before["x"] - 80, before["y"] + 10, steps=4)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(before["x"] - 100, abs=2)
    page.get_by_role("button", name="Zoom out").click()
    assert node.bounding_box()["width"] == pytest.approx(before["width"] / 1.25, abs=2)
    node.click()
    expect(drawing.locator(".centre")).to_contain_text("shop/tax.py")


def test_publish_a_skill(page, team):
    page.goto(f"/brains/{team.brain}/skills/")
    page.get_by_role("link", name="Write a skill").click()
    page.locator("main textarea").fill("---\nname: release\ndescription: Ship it.\n---\nTag first.")
    page.get_by_role("button", name="Publish").click()

    expect(page.get_by_role("heading", level=1)).to_contain_text("release")
    assert "Tag first." in str(team.call("skills.fetch", name="release"))


def test_grant_use_of_a_tool(server, page, team, upstream):
    team.call("connection.create", name="demo", url=upstream.url)
    team.call("connection.approve", name="demo")
    assert team.call("mcp.profiles")["items"] == []

    page.goto(f"/brains/{team.brain}/tools/groups/demo/")
    switch = page.get_by_role("switch", name=f"Use for {server.owner_username}")
    switch.click()

    expect(switch).to_be_checked()
    expect(page.get_by_text("self-granted").first).to_be_visible()
    assert call(team, "echo", "hello")["state"] == "succeeded"


def test_the_chosen_theme_outlasts_a_reload(page):
    page.wait_for_load_state()
    page.keyboard.press("Control+k")
    page.keyboard.type("light and ink")
    page.keyboard.press("Enter")
    page.reload()

    expect(page.locator("body")).to_have_css("background-color", "rgb(19, 20, 24)")


def test_filter_the_activity_log_and_export_it(page, team):
    team.call("memory.contribute", text="Refunds take a day.")
    page.goto(f"/brains/{team.brain}/activity/")
    page.get_by_label("Action").select_option("memory")
    expect(page.locator("#events li")).to_have_count(1)

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    _, row = download.value.path().read_text("utf-8-sig").splitlines()
    assert "memory.contribute" in row


def test_an_edit_that_meets_another_is_kept_and_can_be_saved_over_it(page, team):
    page.goto(f"/brains/{team.brain}/wiki/new/")
    page.get_by_label("Title").fill("Release plan")
    text = page.get_by_label("Text", exact=True)
    text.fill("We ship on **Friday**.")
    expect(page.locator("#preview strong")).to_have_text("Friday")
    page.get_by_role("button", name="Create page").click()
    page.get_by_role("link", name="Edit", exact=True).click()
    text.fill("We ship on Monday.")
    stored = team.call("page.inspect", slug="release-plan")
    team.call("page.update", id=stored["id"], base_revision=1, text="We ship on Tuesday.")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(page.get_by_role("main")).to_contain_text("We ship on Tuesday.")
    expect(text).to_have_value("We ship on Monday.")
    audit(page)
    page.get_by_role("button", name="Merge and save").click()
    expect(page.get_by_role("article")).to_contain_text("We ship on Monday.")
    assert "Monday" in team.call("memory.recall", query="When do we ship?")["items"][0]["text"]


def test_clear_the_inbox_from_the_keyboard_and_undo(page, team):
    agent = Client(team.url, team.brain, team.call("token.renew")["token"])
    for text in ("Caches are warm.", "Queues are short."):
        agent.call("memory.contribute", text=text, evidence=[{"quote": "Nobody said this."}])
    page.goto(f"/brains/{team.brain}/review/")
    cases = page.get_by_role("article")

    def press(key, *, leaving):
        page.keyboard.press(key)
        expect(cases).to_have_count(leaving)
        expect(page.locator(".htmx-request, .htmx-settling")).to_have_count(0)

    press("j", leaving=2)
    press("a", leaving=1)
    press("u", leaving=2)
    press("a", leaving=1)
    press("w", leaving=1)
    page.keyboard.type("Invented")
    press("Enter", leaving=0)

    statuses = sorted(claim["status"] for claim in team.call("memory.list")["items"])
    assert statuses == ["active", "withdrawn"]


def test_an_unsaved_draft_outlasts_leaving_until_it_is_saved_or_cancelled(page, team):
    text = page.get_by_label("Text", exact=True)

    def open_editor():
        page.get_by_role("navigation", name="Pages").first.get_by_role("link", name="Wiki").click()
        page.get_by_role("banner").get_by_role("link", name="New page").click()

    page.goto(f"/brains/{team.brain}/wiki/new/")
    page.on("dialog", lambda dialog: dialog.accept())
    for button in ("Cancel", "Create page"):
        page.get_by_label("Title").fill("Draft")
        text.fill("Half a **thought**")
        open_editor()
        expect(text).to_have_value("Half a **thought**")
        page.reload()
        expect(page.locator("#preview strong")).to_have_text("thought")
        page.get_by_text(button, exact=True).click()
        expect(text).to_have_count(0)
        open_editor()
        expect(page.locator("#editor:not(.htmx-added *)")).to_be_visible()
        expect(text).to_have_value("")
