"""A real browser, in which a script error, a blocked resource or an axe violation fails."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.e2e.hosts import MODULES

_AUDIT = """async () => (await axe.run({preload: false, resultTypes: ["violations"]})).violations
    .filter(({impact}) => impact === "serious" || impact === "critical")
    .map(({id, nodes}) => `${location.pathname}: ${id}: ${nodes[0].html.slice(0, 150)}`)"""


@contextmanager
def open_browser(url):
    """Yields a function that opens a path in a new profile."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH. `make e2e` installs it."
    pages, problems = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)

        def note_error(line):
            if line.type == "error":
                problems.append(f"{line.location['url']}: {line.text}")

        def visit(path):
            pages.append(page := browser.new_page(base_url=url))
            page.problems = problems
            page.on("pageerror", problems.append)
            page.on("console", note_error)
            page.goto(path)
            return page

        yield visit
        for page in pages:
            audit(page)
        browser.close()
    assert not problems, "\n".join(map(str, problems))


def audit(page):
    """Its findings fail the test at the end, so that one run shows them all."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((MODULES / "axe-core/axe.min.js").read_text("utf-8"))
    page.problems.extend(page.evaluate(_AUDIT))


def sign_in(page, username, password):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in", exact=True).click()
