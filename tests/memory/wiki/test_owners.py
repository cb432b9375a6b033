"""Owners, reviews and the pages that need attention."""

from datetime import timedelta

from django.utils import timezone

from config.inbox.selectors import list_waiting
from tests.support.people import Person


def overdue(person, title, **more):
    page = person.api("page.create", title=title)["id"]
    person.api("page.assign", id=page, review_on="2020-01-01", **more)
    return page


def titles(caller, **filters):
    return [page["title"] for page in caller("page.attention", **filters)["items"]]


def test_a_review_moves_the_date_on_or_clears_it(writer, reader):
    repeated = overdue(writer, "Keys", owner="writer", review_every=30)
    once = overdue(writer, "Plan")
    writer.api("page.delete", id=overdue(writer, "Deleted"))
    assert (titles(reader.api), titles(writer.api, mine=True)) == (["Keys", "Plan"], ["Keys"])
    assert reader.api("page.attention", limit=1)["next"] == 1

    reviewed = writer.api("page.review", id=repeated)
    assert reviewed["review_on"] == str(timezone.localdate() + timedelta(30))
    assert (reviewed["reviewed_by"], reviewed["owner"]) == ("writer", "writer")
    assert writer.api("page.review", id=once)["review_on"] is None
    assert titles(reader.api) == []


def test_an_owner_must_be_able_to_edit_and_what_is_left_out_stays(writer, reader, outsider):
    page = overdue(writer, "Keys", owner="writer")
    refusals = {
        writer.api.refusal("page.assign", id=page, owner=name)
        for name in ("reader", "outsider", "nobody")
    }
    assert [status for status, _ in refusals] == [400]
    cleared = writer.api("page.assign", id=page, owner=None)
    assert (cleared["owner"], cleared["review_on"]) == (None, "2020-01-01")


def test_an_owner_has_pages_across_brains_until_they_leave_one(manager, writer, outsider):
    page = overdue(manager, "Keys", owner="writer")
    overdue(Person("writer", outsider.brain, writer.role), "Rota", owner="writer")

    def inbox():
        items = (item for listing in list_waiting(writer.user) for item in listing.items)
        return [(item.brain.slug, item.title) for item in items]

    assert inbox() == [("shop", "Keys"), ("other", "Rota")]

    manager.api("member.revoke", user="writer")
    manager.api("member.grant", user="writer", role="writer")
    assert manager.api("page.inspect", id=page)["upkeep"]["owner"] is None
    assert inbox() == [("other", "Rota")]
