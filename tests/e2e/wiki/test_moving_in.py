"""Importing pages in a real browser, on a desk and on a phone."""

from playwright.sync_api import expect

from tests.e2e.wiki.test_writing import SVG, button, check
from tests.support.zips import write_folder, zip_of

DOCS = {
    "README.md": "# Handbook\n\n![Plan](img/plan.svg)\n\nSee [setup](billing/setup.md).",
    "billing/setup.md": "# Setup\n\n!!! tip\n    Ask first.\n\n[x](y.md)",
    "mail/setup.md": "# Setup\n\nUse the relay.",
    "img/plan.svg": SVG,
    "img/spare.svg": SVG,
}


def choose_zip(page, files):
    chosen = {"name": "docs.zip", "mimeType": "application/zip", "buffer": zip_of(files)}
    page.get_by_label("Zip").set_input_files(chosen)


def test_previewing_importing_and_importing_again(page, team, tmp_path):
    page.goto(f"/brains/{team.brain}/wiki/")
    page.get_by_role("link", name="Import", exact=True).click()
    button(page, "Import").click()
    alert, report = page.locator("form [role=alert]"), page.get_by_label("Report")
    expect(alert).to_have_text("Choose a zip or a folder.")
    choose_zip(page, {"../a.md": "A."})
    button(page, "Import").click()
    expect(alert).to_contain_text("escapes the zip")
    check(page)

    choose_zip(page, DOCS)
    button(page, "Preview").click()
    expect(report).to_contain_text("Importing would create 5 pages")
    expect(report).to_contain_text("not among the files: y.md")
    expect(report).to_be_focused()
    assert team.call("page.list")["items"] == []
    check(page)

    page.evaluate("""() => {
        const bar = document.querySelector("form progress");
        new MutationObserver(() => (window.reached = bar.value)).observe(bar, {attributes: true});
    }""")
    button(page, "Import").click()
    expect(report).to_contain_text("Created 5 pages")
    assert page.evaluate("window.reached") == 5

    edited = team.call("page.inspect", slug="Mail/Setup")
    team.call("page.update", id=edited["id"], base_revision=1, text="Use our own relay.")
    folder = write_folder(tmp_path / "docs", DOCS | {"billing/setup.md": "# Setup\n\nPay."})
    page.get_by_label("Or a folder").set_input_files(folder)
    button(page, "Import").click()
    expect(report).to_contain_text("updated 1. 3 are unchanged. 1 stays as it is in the wiki.")
    report.get_by_text("Skipped files").click()
    expect(report.get_by_text("img/spare.svg")).to_be_visible()
    check(page)

    report.get_by_text("All pages").click()
    report.get_by_role("link", name="Handbook").click()
    expect(page.get_by_role("img", name="Plan")).to_have_js_property("naturalWidth", 320)
    page.get_by_role("link", name="setup", exact=True).click()
    expect(page.get_by_text("Pay.")).to_be_visible()
