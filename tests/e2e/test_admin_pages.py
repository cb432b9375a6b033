"""One admin page of each kind, in both themes."""

from tests.e2e.chromium import audit


def test_admin_is_accessible(page, team):
    def audit_both_themes():
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            audit(page)

    for path in ("/admin/", "/admin/brains/auditevent/", "/admin/socialaccount/socialapp/add/"):
        assert page.goto(path).status == 200
        audit_both_themes()

    page.goto(f"/admin/brains/brain/?q={team.brain}")
    with page.expect_navigation():
        page.locator("#result_list tbody a").click()
    page.wait_for_selector(".tabular select[aria-label]", state="attached")
    audit_both_themes()

    page.goto("/admin/brains/device/")
    page.locator(".action-select").first.check()
    page.locator("select[name=action]").select_option("revoke")
    with page.expect_navigation():
        page.get_by_role("button", name="Go", exact=True).click()
    assert page.get_by_role("heading", name="Revoke 1 device?").is_visible()
    audit_both_themes()


def test_an_autocomplete_is_named_in_a_row_that_was_just_added(page):
    page.goto("/admin/tools/vault/add/")
    brains = page.get_by_role("combobox", name="Brain")
    brains.first.wait_for()
    before = brains.count()

    page.get_by_role("button", name="Add another Vault prefix").click()

    assert brains.count() == before + 1
