"""Keeping pages current, and searching every Brain, in a real browser at both widths."""

from uuid import uuid4

from playwright.sync_api import expect

from tests.e2e.wiki.test_writing import button, check, settle

RUNBOOK = """How we ship the shop.

## Network

The staging gateway listens on port 8100.

## Deploy

Run `scripts/deploy.sh`, then call `warm_caches()`.
"""


def send_snapshot(team, commit, files, removed=()):
    tree = team.call("tree.open", repository="git.example/acme/shop")["id"]
    team.call("tree.update", id=tree, files=files, removed=list(removed))
    team.call("tree.finish", id=tree, commit=commit, branch="main", is_default_branch=True)


def test_a_page_is_marked_owned_reviewed_and_mended(page, team, server):
    outline = {"symbols": [{"name": "warm_caches", "kind": "function", "line": 1}]}
    code = {"path": "shop/cache.py", "digest": "b", "outline": outline}
    send_snapshot(team, "c0ffee1", [{"path": "scripts/deploy.sh", "digest": "a"}, code])
    team.call("page.create", title="Release runbook", text=RUNBOOK)
    moved = [{"path": "ops/ship.sh", "digest": "a"}]
    send_snapshot(team, "c0ffee2", moved, ["scripts/deploy.sh", "shop/cache.py"])
    team.call("memory.contribute", text="The staging gateway listens on port 8200.")
    server.wait_until_idle()

    page.goto(f"/brains/{team.brain}/wiki/pages/release-runbook/")
    marks = page.locator(".marks li")
    expect(marks).to_contain_text(["port 8200", "has moved to ops/ship.sh", "no longer defined"])
    assert marks.first.locator("form").bounding_box()["width"] > 60, "Dismiss is squeezed"
    page.get_by_label("More").click()
    page.get_by_role("link", name="Owner and review…").click()
    page.get_by_label("Owner", exact=True).select_option(server.owner_username)
    page.get_by_label("Next review").fill("2020-01-01")
    page.get_by_label("Days between reviews").fill("90")
    check(page)
    button(page, "Save").click()
    expect(page.get_by_text("was due for review on 1 Jan 2020")).to_be_visible()
    check(page)

    page.goto(f"/brains/{team.brain}/wiki/")
    page.get_by_role("link", name="Needs attention").click()
    page.get_by_role("link", name="Show only mine").click()
    expect(page.get_by_text("1 page of yours")).to_be_visible()
    check(page)
    page.get_by_role("link", name="Release runbook").click()
    button(page, "Mark as reviewed").click()
    expect(page.locator(".upkeep")).to_contain_text("Next review on")
    settle(page)
    button(page, "Dismiss").first.click()
    expect(marks).to_have_count(2)
    settle(page)
    page.get_by_label("More").click()
    check(page)
    button(page, "Mark as reviewed").click()
    expect(page.get_by_text("Marked as reviewed.")).to_be_visible()
    settle(page)
    page.get_by_role("link", name="Edit", exact=True).click()
    page.locator("#editor textarea").fill("Run `ops/ship.sh`.")
    page.keyboard.press("Control+s")
    expect(page.locator("#byline")).to_contain_text("Revision 2")
    expect(marks).to_have_count(0)


def test_a_list_of_claims_shows_in_the_preview_and_stays_live(page, team):
    about = {"files": ["billing/tax.py"], "kind": "decision"}
    team.call("memory.contribute", text="Tax is rounded by `round_cents`, line by line.", **about)
    page.goto(f"/brains/{team.brain}/wiki/new/")
    page.get_by_label("Title").fill("Billing")
    text = page.locator("textarea[name=text]")
    text.fill("```claims\nfoldr: billing\n```")
    expect(page.locator(".markdown .notice")).to_contain_text("“foldr” is not an option")
    check(page)
    text.fill("What we have settled so far:\n\n```claims\nfolder: billing\n```")
    expect(page.locator(".claim-list li")).to_contain_text("Tax is rounded")
    page.keyboard.press("Control+s")
    expect(page.locator("#byline")).to_be_visible()
    team.call("memory.contribute", text="Refunds go back to the original card.", **about)
    page.reload()
    expect(page.locator(".claim-list li")).to_contain_text(["Refunds", "Tax"])
    check(page)


def test_one_search_covers_every_brain(page, team, brain):
    word = f"pelican{uuid4().hex[:6]}"
    team.call("memory.contribute", text=f"The {word} queue is drained at noon.")
    brain.call("page.create", title=word, text="Ten crates arrive each week.")
    page.goto(f"/brains/{team.brain}/search/?q={word}")
    expect(page.locator(".result", has_text="Ten crates")).to_have_count(0)
    page.get_by_label("Scope").select_option("All Brains")
    expect(page.locator(".result", has_text=word).locator(".brain")).to_have_count(2)
    check(page)

    page.goto("/")
    check(page)
    page.locator(".topbar").get_by_role("link", name="Search all Brains").click()
    expect(page.get_by_role("heading", name="Search all Brains")).to_be_visible()
    settle(page)
    page.keyboard.press("Control+k")
    page.get_by_label("Filter commands").fill(word)
    page.get_by_role("link", name=f"Search all Brains for “{word}”").click()
    first = page.locator(".result").first
    expect(first).to_contain_text("Ten crates")
    check(page)
    first.click()
    expect(page.get_by_role("heading", name=word)).to_be_visible()
