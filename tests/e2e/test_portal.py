"""The portal in a real browser."""

import json
import shutil
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from recollect_client.client import Client
from tests.support import documents
from tests.support.sessions import A_FIX, HostSession


@pytest.fixture
def page(server):
    """Signed in as the owner. A script error or a blocked resource fails the test."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. `make e2e` installs it."
    problems = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(base_url=server.url)
        page.on("pageerror", problems.append)
        page.on("console", lambda line: line.type == "error" and problems.append(line.text))
        page.goto("/")
        page.get_by_label("Username").fill(server.owner_username)
        page.get_by_label("Password").fill(server.owner_password)
        page.get_by_role("button", name="Sign in").click()
        yield page
        browser.close()
    assert problems == []


def post(url, **body):
    with urlopen(url, json.dumps(body).encode()) as response:
        return json.load(response)


def test_from_a_new_brain_to_a_claim_beside_its_evidence(server, page):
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
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("link", name="Open Web Shop").click()
    paired = post(f"{server.url}/api/pairing/poll", device_code=started["device_code"])
    HostSession(Client(server.url, paired["brain"], paired["token"]).call).post(*A_FIX)
    server.wait_until_idle()

    page.keyboard.press("Control+k")
    page.keyboard.type("search")
    page.keyboard.press("Enter")
    page.wait_for_url("**/search/")
    page.get_by_role("searchbox").press_sequentially("AssertionError")
    page.wait_for_url("**/brains/web-shop/search/?q=AssertionError&*")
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
    assert statuses == ["superseded", "superseded", "withdrawn", "withdrawn"]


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
