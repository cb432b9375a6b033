"""Comments, proposals and the inbox in a real browser, on a desk and on a phone."""

from uuid import uuid4

import pytest
from playwright.sync_api import expect

from recollect_client.client import Client
from tests.e2e.wiki.test_writing import button, check, expect_failures, settle
from tests.support.upstreams import call, open_up

RELEASE = (
    "Releases ship on Fridays.\n\n1. Run `make deploy`.\n2. Watch payments for an hour.\n\n"
    "Tell the team when it is done."
)


@pytest.fixture
def colleague(server, team):
    """A writer's username, with their personal client and their agent's."""
    name = f"mira-{uuid4().hex[:4]}"

    person = Client(server.url, team.brain, server.issue_token(name, team.brain, role="writer"))
    token = server.issue_token(name, team.brain, role="writer", agent=True)
    return name, person, Client(server.url, team.brain, token)


def accept_dialog(page):
    page.once("dialog", lambda dialog: dialog.accept())


def test_commenting_mentioning_and_resolving(page, team, colleague):
    name, mira, _ = colleague
    made = team.call("page.create", title="Release", text=RELEASE)
    page.goto(made["url"])
    box, comments = page.get_by_label("Add a comment"), page.locator(".comment .markdown")

    box.press_sequentially("Is an hour enough, @mi")
    expect(page.get_by_role("option")).to_have_text([name])
    check(page)
    box.press("Enter")
    box.press_sequentially("and @nobody?")
    page.reload()
    expect(box).to_have_value(f"Is an hour enough, @{name} and @nobody?")
    box.press("Control+Enter")
    expect(page.locator(".mention")).to_have_text([f"@{name}"])
    expect(page.get_by_text("Not told")).to_contain_text("@nobody")
    expect(box).to_have_value("")
    settle(page)

    button(page, "Edit your comment").click()
    page.get_by_label("Your comment", exact=True).fill("Is an hour enough for `refunds`?")
    button(page, "Save").click()
    expect(comments).to_have_text(["Is an hour enough for refunds?"])
    thread = mira.call("comment.list", page=made["id"])["items"][0]["id"]
    mira.call("comment.add", page=made["id"], reply_to=thread, text="Webhooks can take longer.")
    settle(page)

    # A refusal keeps the text, and so does sending another form.
    box.fill("x" * 5001)
    button(page, "Comment").click()
    expect(page.locator(".toast")).to_contain_text("5,000 characters")
    expect(box).to_have_value("x" * 5001)
    expect_failures(page, "400")
    box.fill("A second thought")
    button(page, "Reply").click()
    page.get_by_label("Your reply").fill("Two hours, then.")
    button(page, "Send reply").click()
    expect(comments).to_have_count(3)
    expect(box).to_have_value("A second thought")
    check(page)

    button(page, "Reply").click()
    page.get_by_label("Your reply").fill("Half a reply")
    mira.call("comment.resolve", id=thread)
    page.reload()
    expect(box).to_have_value("A second thought\n\nHalf a reply")
    page.get_by_role("link", name="1 resolved").click()
    expect(page.get_by_text(f"Resolved by {name}")).to_be_visible()
    check(page)
    button(page, "Reopen").click()
    expect(button(page, "Resolve")).to_be_visible()
    settle(page)

    accept_dialog(page)
    page.get_by_role("button", name="Delete").last.click()
    expect(comments).to_have_count(2)
    settle(page)
    button(page, "Resolve").click()
    expect(comments).to_have_count(0)


def test_accepting_merging_editing_and_declining_proposals(page, team, colleague):
    name, _, agent = colleague
    made = team.call("page.create", title="Release", text=RELEASE)

    def propose(old, text, note=""):
        change = {"old": old, "text": text, "note": note, "base_revision": 1}
        return agent.call("page.propose", id=made["id"], **change)["url"]

    propose("deploy", "release", "The Makefile has no `deploy` target any more.")
    page.goto(made["url"])
    check(page)
    overlapping, edited = propose("Fridays", "Mondays"), propose("an hour", "a day")
    team.call("page.update", id=made["id"], base_revision=1, text=RELEASE.replace("Fri", "Tues"))
    page.get_by_role("link", name="Review it").click()
    expect(page.locator(".lead")).to_contain_text(f"proposed by {name}'s agent")
    expect(page.locator(".line.added")).to_have_text(["+1. Run `make release`."])
    check(page)
    button(page, "Accept").click()
    expect(page.locator(".page-body")).to_contain_text("make release")

    page.goto(overlapping)
    button(page, "Merge and accept").click()
    expect(page.locator(".toast")).to_contain_text("Choose what to keep")
    expect_failures(page, "409")
    page.get_by_label("Keep revision 3").check()
    page.get_by_label("Keep the proposal's").check()
    check(page)
    button(page, "Merge and accept").click()
    expect(page.locator(".page-body")).to_contain_text("Mondays")

    page.goto(edited)
    page.get_by_role("link", name="Edit first").click()
    expect(page.get_by_text("Saving accepts it")).to_be_visible()
    area = page.get_by_label("Text", exact=True)
    check(page)
    area.fill(area.input_value().replace("a day", "two hours"))
    button(page, "Save").click()
    expect(page.locator(".page-body")).to_contain_text("two hours")
    assert team.call("page.inspect", id=made["id"])["text"].startswith(
        "Releases ship on Tuesdays.\nReleases ship on Mondays.\n\n1. Run `make release`."
    )

    agent.call("page.propose", title="Rolling back", text="## Steps\n\nRevert the **tag**.")
    page.goto(f"/brains/{team.brain}/wiki/proposals/")
    page.get_by_role("link", name="Rolling back").click()
    expect(page.get_by_role("heading", name="Steps")).to_be_visible()
    check(page)
    button(page, "Decline").click()
    expect(page.get_by_text("No proposal is waiting")).to_be_visible()
    settle(page)
    page.get_by_role("link", name="Show decided").click()
    expect(page.locator(".rows .badge")).to_have_text(["declined", *["accepted"] * 3])
    check(page)


def test_the_inbox_gathers_what_waits_and_lets_it_go(server, page, team, colleague, upstream):
    name, mira, agent = colleague
    made = team.call("page.create", title="Release", text=RELEASE)
    for text in ("is an hour enough?", "who tells the team?"):
        mira.call("comment.add", page=made["id"], text=f"@{server.owner_username} {text}")
    agent.call("page.propose", id=made["id"], old="deploy", text="release", note="It was renamed.")
    claim = team.call("memory.contribute", text="Invoices are numbered by year.")["id"]
    agent.call("memory.feedback", id=claim, verdict="outdated")
    open_up(team, user=name, url=upstream.url)
    team.call("connection.approve", name="demo", approval="manager")
    call(agent, "echo", "Hello", wait=0)
    # The owner's inbox also holds what other tests left in their Brains.
    team.call("brain.update", name=team.brain)
    items = page.locator(".inbox li", has_text=team.brain)

    page.goto(made["url"])
    if page.is_phone:
        button(page, "Menu").click()
    expect(page.locator(".inbox-count")).to_be_visible()
    page.get_by_role("link", name="Inbox").click()
    expect(items.locator("strong")).to_have_text(
        [
            "demo.echo",
            *[f"{name} mentioned you on Release"] * 2,
            "Release",
            "Invoices are numbered by year.",
        ]
    )
    check(page)
    items.get_by_role("link", name="demo.echo").click()
    button(page, "Deny").click()
    expect(page.locator(".toast")).to_contain_text("Denied")
    page.goto("/inbox/")
    items.get_by_role("button", name="Done").first.click()
    expect(items).to_have_count(3)
    settle(page)

    items.get_by_role("link").first.click()
    expect(page.locator(".comment:target")).to_be_in_viewport()
    button(page, "Resolve").first.click()
    expect(page.get_by_role("link", name="1 resolved")).to_be_visible()
    page.goto("/inbox/")
    items.get_by_role("link", name="It was renamed.").click()
    button(page, "Accept").click()
    expect(page.locator(".page-body")).to_contain_text("make release")
    team.call("memory.accept", id=claim)
    page.goto("/inbox/")
    expect(items).to_have_count(0)
