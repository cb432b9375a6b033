"""The portal in a real browser."""

import json
import shutil
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

from recollect_client.client import Client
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
    expect(page).to_have_url(f"{server.url}/brains/web-shop/search/?q=AssertionError&repository=")
    page.get_by_role("link").filter(has_text="Fix: in").click()

    statement = page.locator(".statement")
    evidence = page.get_by_role("region", name="Evidence")
    expect(statement).to_contain_text("changed return a - b to return a + b")
    expect(evidence).to_contain_text("Traceback (most recent call last)")
    assert evidence.bounding_box()["x"] > statement.bounding_box()["x"]
