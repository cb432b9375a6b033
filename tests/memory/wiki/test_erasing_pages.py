import pytest

from memory.search.index import merge_term_counts
from tests.support.database import tables_holding

SECRET = "The launch is called Kestrel Nine."


@pytest.fixture
def page(writer, teammate):
    first = writer.api("page.create", title="Kestrel Nine", text=SECRET, request_id="one")
    text = f"{SECRET}\n\nSee [[Kestrel Nine budget]]. Invoices round half-even."
    return teammate.api(
        "page.update", id=first["id"], base_revision=1, text=text, note="kestrel nine"
    )


@pytest.mark.parametrize("deleted", [False, True])
def test_erasing_the_newest_revision_erases_the_page(manager, page, deleted):
    manager.api("page.create", title="Child", parent=page["id"])
    if deleted:
        manager.api("page.delete", id=page["id"])
    counts = manager.api("source.erase", id=page["source"])
    assert (counts["pages"], counts["sources"]) == (1, 2)
    assert tables_holding("kestrel") == []
    assert [row["title"] for row in manager.api("page.list")["items"]] == ["Child"]


def test_a_writer_erases_their_own_revision_but_not_a_shared_page(writer, teammate, page):
    assert teammate.api.refusal("source.erase", id=page["source"])[0] == 403
    first = writer.api("page.history", id=page["id"])["items"][-1]
    writer.api("source.erase", id=first["source"])
    assert [row["number"] for row in writer.api("page.history", id=page["id"])["items"]] == [2]
    assert writer.api("page.diff", id=page["id"])["since"] is None


def test_erasing_text_reaches_history_slugs_and_links(manager, page):
    manager.api("page.create", title="Erased")
    assert manager.api("memory.erase_text", text="kestrel nine")["pages"] == 1
    assert tables_holding("kestrel") == []
    left = manager.api("page.inspect", id=page["id"])
    assert "Invoices round half-even." in left["text"]
    assert manager.api("page.inspect", slug=left["slug"])["id"] == page["id"]


def test_erasing_a_string_that_only_a_slug_holds(manager, page):
    manager.api("memory.erase_text", text="kestrel-nine")
    assert tables_holding("kestrel-nine") == []


def test_erasing_a_claim_takes_its_quote_out_of_every_revision(manager, page):
    evidence = [{"source": page["source"], "quote": SECRET}]
    claim = manager.api("memory.contribute", text=SECRET, evidence=evidence)
    manager.api("memory.erase", id=claim["id"])
    assert tables_holding("launch is called") == []


def test_pages_go_with_their_brain(shop, writer, page):
    writer.api("page.create", title="Child", parent=page["id"])
    shop.delete()
    merge_term_counts()
    assert tables_holding("kestrel") == []


def test_an_edit_begun_before_an_erasure_is_a_conflict(manager, writer, page):
    manager.api("memory.erase_text", text="half-even")
    edit = {"base_revision": 2, "title": page["title"], "text": "Invoices round half-even. Mine."}
    status, message = writer.api.refusal("page.update", id=page["id"], **edit)
    assert (status, "has been erased" in message) == (409, True)

    address = f"/brains/shop/wiki/{page['id']}/edit/"
    shown = writer.browser.post(address, edit | {"text": "My draft"}).text
    assert "text was erased from this page" in shown
    assert "My draft</textarea>" in shown
    assert "half-even" not in shown
    assert tables_holding("half-even") == []
    assert writer.api("page.update", id=page["id"], base_revision=3, text="Mine.")["revision"] == 4
