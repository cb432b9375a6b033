"""A real browser, in which a script error, a blocked resource or an axe violation fails."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.e2e.hosts import MODULES

_AUDIT = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => `${location.pathname}: ${id}: ${nodes[0].html.slice(0, 150)}`)"""


@contextmanager
def open_page(url):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. `make e2e` installs it."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_context(base_url=url, reduced_motion="reduce").new_page()
        page.problems = problems = []
        page.context.on("weberror", lambda event: problems.append(event.error))
        page.context.on("console", lambda line: line.type == "error" and problems.append(line.text))
        yield page
        audit(page)
        browser.close()
    assert not problems, "\n".join(map(str, problems))


def audit(page):
    """Its findings fail the test at the end, so that one run shows them all."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((MODULES / "axe-core/axe.min.js").read_text("utf-8"))
    page.problems.extend(page.evaluate(_AUDIT))


def sign_in(page, username, password):
    page.goto("/")
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
