import csv
import io
from datetime import UTC, datetime, timedelta

import pytest

from brains.models import Role
from tests.support.people import Person


def actions(caller, **filters):
    return [event["action"] for event in caller("activity.list", **filters)["items"]]


def exported(person, **filters):
    content = person.browser.get("/brains/shop/activity.csv", filters).getvalue()
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_the_page_offers_the_families_of_its_own_brains_actions(manager, outsider):
    outsider.api("source.import", title="Notes", text="Refunds take a day.")
    outsider.api("policy.set_recall", threshold=0.5)
    manager.api("memory.contribute", text="Refunds take a day.")
    manager.api("memory.add_predicate", name="owner")
    for person, families in ((manager, ["memory"]), (outsider, ["policy", "source"])):
        page = person.browser.get(f"/brains/{person.brain.slug}/activity/")
        assert page.context["families"] == [*families, "token"]


def test_the_log_is_filtered_by_action_user_surface_and_day(manager, writer):
    writer.api("memory.contribute", text="Refunds take a day.")
    manager.api("member.grant", user="writer", role="reader")
    today, day = datetime.now(UTC).date(), timedelta(days=1)

    assert actions(manager.api, action="memory") == ["memory.contribute"]
    assert actions(manager.api, action="mem") == []
    assert actions(manager.api, user="Manager", surface="rest") == ["member.grant"]
    assert actions(manager.api, since=str(today - day), until=str(today + day))[0] == "member.grant"
    assert actions(manager.api, since=str(today + day)) == []
    assert actions(manager.api, until=str(today - day - day)) == []


def test_the_export_has_every_matching_event_and_none_of_another_brain(manager):
    for number in range(60):
        manager.token(name=f"device {number}")
    manager.api("memory.contribute", text="Refunds take a day.")
    manager.api.at("personal")("memory.contribute", text="I like tabs.")

    assert len(exported(manager, action="token.create")) == 62
    assert len(exported(manager, action="memory")) == 1


@pytest.mark.parametrize("username", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\uff1d1"])
def test_a_name_that_looks_like_a_formula_is_exported_as_text(manager, shop, username):
    Person(username, shop, Role.READER)
    Person("Zoë", shop, Role.READER)

    assert {row["user"] for row in exported(manager)} == {"manager", "Zoë", f"'{username}"}


def test_an_event_links_to_its_claim(manager):
    claim = manager.api("memory.contribute", text="Refunds take a day.")
    assert f"/claims/{claim['id']}/" in manager.browser.get("/brains/shop/activity/").text


def test_only_managers_read_or_export_it(writer):
    for path in ("/brains/shop/activity/", "/brains/shop/activity.csv"):
        assert writer.browser.get(path).status_code == 403


def test_a_bad_filter_is_explained_beside_the_form(manager):
    page = manager.browser.get("/brains/shop/activity/", {"since": "soon", "user": "kept"})
    assert "since: " in page.text
    assert 'value="kept"' in page.text
