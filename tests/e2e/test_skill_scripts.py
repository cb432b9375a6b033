"""A skill's script in the real Claude Code, with each consent given in a real browser."""

from playwright.sync_api import expect

from tests.e2e.chromium import audit, sign_in
from tests.e2e.conftest import PASSWORD
from tests.support.scripts import lint_skill


def test_a_script_runs_only_after_both_approvals(team, new_developer, page, visit):
    alice, portal = new_developer("alice"), f"/brains/{team.brain}"
    team.call("member.grant", user="bob", role="manager")
    sign_in(bobs := visit("/"), "bob", PASSWORD)
    sign_in(alices := visit("/"), "alice", PASSWORD)

    def lint():
        """Have the agent load the skill and run its script. Return what the model was last sent."""
        steps = (
            alice.host.load_skill("lint"),
            alice.host.shell(".claude/skills/lint/scripts/lint.sh"),
        )
        return alice.ask("Lint it", *steps)[-1]

    page.goto("/admin/skills/scriptgrant/add/")
    page.get_by_label("Brain:").select_option(label=f"{team.brain} ({team.brain})")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("was added successfully")).to_be_visible()
    team.call("skills.publish", **lint_skill("LINT-RAN-$((6 * 7))"))

    # Her opt-in, and no second person.
    link = alice.recollect("skills", "scripts", "on").stdout.split()[-1]
    alices.goto(link)
    alices.get_by_role("button", name="Opt in").click()
    expect(alices.get_by_role("button", name="Opt out")).to_be_visible()
    assert "LINT-RAN" not in lint()

    # A second person, and only what her agent could have done by itself.
    alices.get_by_role("button", name="Opt out").click()
    expect(alices.get_by_role("button", name="Opt in")).to_be_visible()
    bobs.goto(f"{portal}/")
    bobs.get_by_role("link", name="1 skill waits for approval").click()
    bobs.get_by_role("link", name="Lint it. waits for approval").click()
    expect(bobs.get_by_text("echo LINT-RAN")).to_be_visible()
    audit(bobs)
    bobs.get_by_role("button", name="Approve these files").click()
    expect(bobs.get_by_text("approved by bob")).to_be_visible()
    assert "LINT-RAN" not in lint()

    alices.get_by_role("button", name="Opt in").click()
    expect(alices.get_by_role("button", name="Opt out")).to_be_visible()
    assert "LINT-RAN-42" in lint()
    assert team.call("skills.inspect", name="lint")["loads"]["total"] == 1
    assert alice.changes() == ""

    assert "is pinned" in alice.recollect("skills", "install", "--persist").stdout
    page.get_by_role("link", name=team.brain).last.click()
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("was deleted successfully")).to_be_visible()
    assert "LINT-RAN" not in lint()
    assert not (alice.shop / ".claude/skills").exists()
