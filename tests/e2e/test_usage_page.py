"""Cost and use in a real browser: a dispute is dismissed, and idle claims are retired."""

from playwright.sync_api import expect

from tests.e2e.chromium import audit
from tests.support.sessions import HostSession

TEXTS = ("Parcels ship on Mondays.", "Refunds take a day.", "Logs go to Loki.", "CI uses `tox`.")
BACKDATE = """
from datetime import timedelta
from django.db.models import F
from memory.models import Claim
Claim.objects.filter(brain__slug={!r}).update(created_at=F("created_at") - timedelta(days=100))
"""


def test_from_usage_to_a_dismissed_dispute_and_retired_claims(server, team, page):
    wrong, helpful, *_ = (team.remember(text)["id"] for text in TEXTS)
    server.manage("shell", "-c", BACKDATE.format(team.brain))
    HostSession(team.call).hook("session_start")
    team.feedback(helpful, "helped")
    team.feedback(wrong, "wrong", reason="One left on a Friday.")

    page.goto(f"/brains/{team.brain}/")
    page.get_by_role("link", name="Usage").click()
    expect(page.get_by_text("The mean of 1 session")).to_be_visible()
    page.get_by_label("All", exact=True).check()
    page.get_by_label(f"Select: {TEXTS[0]}").uncheck()
    audit(page)
    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_text("Retired 2 claims.")).to_be_visible()

    page.get_by_role("main").get_by_role("link", name="Review").click()
    expect(page.get_by_text("One left on a Friday.")).to_be_visible()
    audit(page)
    page.keyboard.press("j")
    page.keyboard.press("d")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert {claim["id"] for claim in team.list(status="active")} == {wrong, helpful}
