import re

import pytest


@pytest.fixture
def pages(writer):
    made = {}
    for path in ("Billing", "Billing/Setup", "Billing/Notes", "Mail", "Mail/Setup", "Mail/Notes"):
        parent, _, title = path.rpartition("/")
        made[path] = writer.api(
            "page.create", title=title, parent=made.get(parent), text="[[Setup]]"
        )["id"]
    return made


def leads_to(person, link, origin):
    html = person.api("page.preview", id=origin, text=f"[[{link}]]")["html"]
    return next(iter(re.findall(r'/pages/([^"]+)"', html)), None)


def test_a_link_leads_to_the_nearest_page_that_fits(writer, pages):
    writer.api("page.create", title="Setup")
    writer.api("page.create", title="CI/CD")
    expected = {
        "Setup": "setup--2/",
        "billing/setup|label": "setup/",
        "Billing/Setup#Keys": "setup/#h-keys",
        "/Setup": "setup--3/",
        "CI/CD": "ci-cd/",
        "Sales/Setup": None,
    }
    assert {link: leads_to(writer, link, pages["Mail/Notes"]) for link in expected} == expected
    assert leads_to(writer, "Setup", None) == "setup--3/"
    backlinks = writer.api("page.inspect", slug="Mail/Setup")["backlinks"]
    assert {page["id"] for page in backlinks} == {pages["Mail"], pages["Mail/Notes"]}
    links = [page["link"] for page in writer.api("page.find", query="set")["items"]]
    assert links == ["/Setup", "Billing/Setup", "Mail/Setup"]


def test_a_path_outlives_renaming_moving_and_deleting_its_folder(writer, pages):
    writer.api("page.update", id=pages["Mail"], base_revision=1, title="Post")
    writer.api("page.move", id=pages["Mail/Setup"], parent=pages["Billing/Notes"])
    writer.api("page.delete", id=pages["Billing"])
    assert leads_to(writer, "Mail/Setup", None) == "setup--2/"
    assert leads_to(writer, "Billing/Setup", None) == "setup/"


def test_siblings_cannot_share_a_title(writer, pages):
    assert writer.api.refusal("page.create", title="SETUP", parent=pages["Mail"])[0] == 409
    assert (
        writer.api.refusal("page.move", id=pages["Mail/Setup"], parent=pages["Billing"])[0] == 409
    )
    renamed = {"id": pages["Mail/Notes"], "base_revision": 1, "title": "Setup"}
    assert writer.api.refusal("page.update", **renamed)[0] == 409


def test_a_former_address_still_leads_to_its_page(writer, pages):
    writer.api("page.update", id=pages["Mail/Setup"], base_revision=1, title="Install")
    assert writer.browser.get("/brains/shop/wiki/pages/setup--2/")["Location"].endswith("/install/")


def test_listings_come_in_parts(writer, outsider, pages):
    top = writer.api("page.children", limit=1)
    assert ([(p["title"], p["has_children"]) for p in top["items"]], top["next"]) == (
        [("Billing", True)],
        1,
    )
    part = writer.api("page.list", start=2, limit=2)
    assert ([page["title"] for page in part["items"]], part["next"]) == (["Setup", "Mail"], 4)
    found = writer.api("page.find", query="setup", outside=pages["Billing"])["items"]
    assert [page["folders"] for page in found] == [["Mail"]]
    assert outsider.api.refusal("page.children", parent=pages["Mail"])[0] == 404
    form = writer.browser.get("/brains/shop/wiki/new/", {"title": "Mail/Later"}).text
    assert f'value="{pages["Mail"]}" checked' in form
