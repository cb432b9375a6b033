"""Writing and reading wiki pages in a real browser, on a desk and on a phone."""

import base64
import re

from playwright.sync_api import expect

from tests.e2e.chromium import audit, sign_in

SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="320" height="60">'
    '<rect width="320" height="60" fill="teal"/><script>alert(1)</script></svg>'
)
HAND_OVER = """(area, [kind, name, content]) => {
    const data = new DataTransfer();
    data.items.add(new File([content], name));
    const options = {bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data};
    area.dispatchEvent(new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options));
}"""
RELEASE = """---
status: current
tags: [release, ops]
---

Releases ship on Fridays.[^day] See [[Billing/Setup]] first.

## Checklist

- [ ] Tag the commit
- [x] Run the tests

> [!WARNING]
> A pushed tag cannot be taken back.

> [!faq]- Why Fridays?
> The shop is quiet.

## Commands

```python
def tag(name: str = "v1"):  # Signed
    return 42
```

[^day]: Unless it is a holiday.
"""
# Fifty folders of a hundred pages, in which every title repeats.
MANY_PAGES = """
from django.contrib.auth.models import User
from brains.models import Brain
from memory.models import Page, PageRevision, Source
from memory.models.pages import slug_of
brain, author = Brain.objects.get(slug=SLUG), User.objects.get(username=OWNER)
pages = []
for folder in range(50):
    for number in range(100):
        title = f"Note {number:02}" if number else f"Team {folder:02}"
        slug = slug_of(title) + (f"--{folder + 1}" if number and folder else "")
        source = Source(brain=brain, kind="page", title=title, author=author)
        parent = pages[folder * 100] if number else None
        pages.append(Page(brain=brain, slug=slug, source=source, parent=parent))
Source.objects.bulk_create([page.source for page in pages])
Page.objects.bulk_create(pages)
PageRevision.objects.bulk_create(PageRevision(source=p.source, page=p, slug=p.slug) for p in pages)
"""


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def settle(page):
    expect(page.locator(".htmx-request, .htmx-settling, .htmx-added")).to_have_count(0)


def check(page):
    settle(page)
    audit(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def expect_failures(page, *marks):
    page.problems[:] = [p for p in page.problems if not any(mark in str(p) for mark in marks)]


def test_writing_with_keys_links_templates_and_files(page, team):
    for folder in ("Billing", "Mail"):
        parent = team.call("page.create", title=folder)["id"]
        team.call("page.create", title="Setup", parent=parent, text="## Keys")
    page.goto(f"/brains/{team.brain}/wiki/new/")
    text, keys = page.get_by_label("Text", exact=True), page.keyboard
    for name, part in (
        ("Decision record", "## Decision"),
        ("Runbook", "## Steps"),
        ("Incident review", "## Timeline"),
    ):
        button(page, name).click()
        expect(text).to_have_value(re.compile(part))
        keys.press("Control+z")
        expect(text).to_have_value("")

    keys.type("ship")
    for key, result in (
        ("a", "ship"),
        ("b", "**ship**"),
        ("i", "***ship***"),
        ("z", "**ship**"),
        ("b", "ship"),
        ("k", "[ship](https://)"),
    ):
        keys.press(f"Control+{key}")
        expect(text).to_have_value(result)
    text.fill("Tag")
    button(page, "Task list").click()
    keys.type("\nPush\n\n1. One\nSee [[set")
    expect(page.get_by_role("option")).to_have_count(2)
    check(page)
    keys.press("ArrowDown")
    keys.type("\n [[Billing/Setup#")
    page.get_by_role("option", name="Keys").click()
    typed = "- [ ] Tag\n- [ ] Push\n\n1. One\n2. See [[Mail/Setup]] [[Billing/Setup#Keys]]"
    expect(text).to_have_value(typed)

    text.evaluate(HAND_OVER, ["paste", "plan.svg", SVG])
    text.evaluate(HAND_OVER, ["drop", "dock notes.txt", "Parcels leave from dock nine."])
    typed += "\n\n![plan](plan.svg)\n\n[dock notes.txt](<dock notes.txt>)"
    expect(text).to_have_value(typed)
    page.route("**/attach/", lambda route: route.abort(), times=1)
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    chooser.value.set_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"A"})
    expect(page.get_by_text("a.txt was not attached")).to_be_visible()
    expect(text).to_have_value(f"{typed}\n\n")
    expect_failures(page, "ERR_FAILED")
    check(page)
    button(page, "Try again").click()
    expect(page.locator("#preview").get_by_role("link", name="a.txt")).to_be_attached()

    page.get_by_label("Title").fill("Release")
    page.locator("summary", has_text="Top level").click()
    page.get_by_label("Find a parent page").fill("mail")
    expect(page.get_by_role("radio")).to_have_count(2)
    page.get_by_role("radio", name="Mail").check()
    check(page)
    page.locator("#preview img").scroll_into_view_if_needed()
    expect(button(page, "Create page")).to_be_in_viewport()
    keys.press("Control+s")
    expect(page.get_by_role("heading", name="Attachments")).to_be_visible()
    expect(page.get_by_role("img", name="plan")).to_have_js_property("naturalWidth", 320)
    assert team.call("page.inspect", slug="Mail/Release")["title"] == "Release"
    assert "dock nine" in team.call("memory.recall", query="parcels")["items"][0]["text"]
    with page.expect_download():
        page.evaluate("location.assign(document.querySelector('.markdown img').src)")
    button(page, "Remove a.txt").click()
    expect(page.get_by_role("status")).to_contain_text("a.txt was removed")


def test_reading_ticking_and_copying(page, team):
    team.call("page.create", title="Setup", parent=team.call("page.create", title="Billing")["id"])
    made = team.call("page.create", title="Release", text=RELEASE)
    team.call("page.create", title="Index", text="[[Release]]")
    content = base64.b64encode(SVG.encode()).decode()
    team.call("attachment.add", page=made["id"], filename="plan.svg", content_base64=content)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(made["url"])
    expect(page.get_by_role("definition").last).to_have_text("release ops")
    page.get_by_text("Why Fridays?").click()
    expect(page.get_by_text("The shop is quiet.")).to_be_visible()
    check(page)

    edited = RELEASE.replace("## Checklist", "A new line.\n\n## Checklist")
    team.call("page.update", id=made["id"], base_revision=1, text=edited)
    page.get_by_role("checkbox", name="Tag the commit").check()
    expect(page.locator("#byline")).to_contain_text("Revision 3")
    assert team.call("page.inspect", id=made["id"])["text"] == edited.replace("[ ]", "[x]").strip()
    team.call("page.update", id=made["id"], base_revision=3, text="No tasks.")
    page.get_by_role("checkbox", name="Run the tests").click()
    expect(page.get_by_role("status")).to_contain_text("changed or removed")
    expect(page.get_by_role("checkbox", name="Run the tests")).to_be_checked()
    expect_failures(page, "409")

    button(page, "Copy").click()
    expect(button(page, "Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()").endswith("# Signed\n    return 42")
    if page.is_phone:
        button(page, "On this page").click()
    page.get_by_role("link", name="Commands").click()
    expect(page.locator(":target")).to_have_text("Commands")
    page.get_by_role("link", name="[1]").click()
    expect(page.locator(":target")).to_contain_text("Unless it is a holiday.")


def test_no_text_is_lost(server, page, team):
    made = team.call("page.create", title="Plan", text="One.\n\nTwo.\n\nThree.")
    editor, text = (
        f"/brains/{team.brain}/wiki/{made['id']}/edit/",
        page.get_by_label("Text", exact=True),
    )
    page.goto(editor)
    text.fill(mine := "One, mine.\n\nTwo, mine.\n\nThree.")
    theirs = {"title": "Aims", "text": "One.\n\nTwo, theirs.\n\nThree, theirs."}
    team.call("page.update", id=made["id"], base_revision=1, **theirs)
    page.once("dialog", lambda dialog: dialog.dismiss())
    page.get_by_role("link", name="Cancel").click()

    page.route("**/edit/", lambda route: route.fulfill(status=502, body="Down"), times=1)
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_contain_text("Nothing was saved")
    expect_failures(page, "502")
    expect(text).to_be_editable()
    page.context.clear_cookies()
    button(page, "Save").click()
    expect(page.get_by_role("status")).to_contain_text("Your sign-in has ended")
    page.reload()
    sign_in(page, server.owner_username, server.owner_password)
    expect(text).to_have_value(mine)

    page.evaluate("sessionStorage.clear()")  # As closing the tab does.
    page.goto(made["url"])
    page.get_by_text("You have an unsaved draft").get_by_role("link").click()
    expect(text).to_have_value(mine)
    team.call("page.delete", id=made["id"])
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("has been deleted")
    settle(page)
    team.call("page.restore", id=made["id"], revision=2)
    button(page, "Save").click()
    expect(page.locator(".side pre")).to_have_text(["Two, theirs.", "Two, mine."])
    check(page)
    page.get_by_label("Keep revision 3").check()
    button(page, "Merge and save").click()
    expect(page.get_by_role("heading", name="Aims")).to_be_visible()
    merged = "One, mine.\n\nTwo, theirs.\nTwo, mine.\n\nThree, theirs."
    assert team.call("page.inspect", id=made["id"])["text"] == merged
    settle(page)
    expect(page.get_by_text("You have an unsaved draft")).to_have_count(0)


def test_five_thousand_pages_load_branch_by_branch(server, page, team):
    server.manage(
        "shell", "-c", f"SLUG, OWNER = {team.brain!r}, {server.owner_username!r}{MANY_PAGES}"
    )
    rows = page.locator(".node")
    page.goto(f"/brains/{team.brain}/wiki/")
    expect(rows).to_have_count(50)
    button(page, "Pages under Team 01").click()
    expect(rows).to_have_count(100)
    check(page)
    button(page, "Show more").click()
    expect(rows).to_have_count(149)
    page.get_by_label("Find a page").fill("team 30/note 77")
    page.get_by_role("link", name="Note 77 Team 30").click()
    expect(page.get_by_role("heading", name="Note 77")).to_be_visible()
    settle(page)
    if page.is_phone:
        button(page, "Page tree").click()
    expect(page.locator(".tree [aria-current]")).to_be_in_viewport()
    expect(rows).to_have_count(99)
    check(page)
    button(page, "Show earlier").click()
    expect(rows).to_have_count(149)

    page.get_by_label("More", exact=True).click()
    page.get_by_role("link", name="Move…").click()
    settle(page)
    expect(page.get_by_role("radio")).to_have_count(12)
    page.get_by_label("Find a parent page").fill("team 02/note 01")
    page.get_by_role("radio", name="Note 01 Team 02").check()
    check(page)
    button(page, "Move page").click()
    expect(page.get_by_role("status")).to_contain_text("Moved.")
    assert team.call("page.inspect", slug="Team 02/Note 01/Note 77")["slug"] == "note-77--31"
