import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

WIKI = "/brains/shop/wiki"
TYPED = "My <b>long</b> draft"
KEPT = "My &lt;b&gt;long&lt;/b&gt; draft</textarea>"


@pytest.fixture
def plan(writer):
    return writer.api("page.create", title="release-plan", text="Ship on Friday.")


def save(person, page, base_revision, text=TYPED):
    fields = {"title": page["title"], "text": text, "base_revision": base_revision}
    return person.browser.post(f"{WIKI}/{page['id']}/edit/", fields)


def test_a_title_that_is_taken_is_a_clear_conflict_and_the_text_is_kept(writer, plan):
    shown = writer.browser.post(f"{WIKI}/new/", {"title": "Release Plan", "text": TYPED}).text
    assert "“release-plan” already has that title" in shown
    assert KEPT in shown
    assert len(writer.api("page.list")["items"]) == 1


def test_a_save_from_an_old_revision_is_a_clear_conflict_and_the_text_is_kept(
    writer, teammate, plan
):
    save(teammate, plan, 1, "Ship on Monday.")
    shown = save(writer, plan, 1).text
    for part in ("teammate has saved revision 2", "Ship on Monday.</pre>", KEPT):
        assert part in shown
    assert 'name="base_revision" value="1"' in shown
    assert 'name="over" value="2"' in shown
    assert writer.api("page.inspect", id=plan["id"])["text"] == "Ship on Monday."
    assert save(writer, plan, 2).status_code == 302
    assert writer.api("page.inspect", id=plan["id"])["text"] == TYPED


def test_the_text_is_kept_when_the_page_was_deleted_or_erased_meanwhile(writer, plan):
    writer.api("page.delete", id=plan["id"])
    shown = save(writer, plan, 1).text
    assert "has been deleted" in shown
    assert KEPT in shown
    writer.api("source.erase", id=plan["source"])
    shown = save(writer, plan, 1).text
    assert "has been erased" in shown
    assert KEPT in shown


def test_a_page_can_be_emptied(writer, plan):
    save(writer, plan, 1, "")
    assert writer.api("page.inspect", id=plan["id"])["text"] == ""


def test_a_title_in_another_script_and_a_browsers_line_ends(writer):
    fields = {"title": "发布 计划", "text": "one\r\ntwo"}
    assert "发布 计划</h1>" in writer.browser.post(f"{WIKI}/new/", fields, follow=True).text
    assert writer.api("page.inspect", slug="发布-计划")["text"] == "one\ntwo"


def test_the_preview_stores_nothing(writer):
    shown = writer.browser.post(f"{WIKI}/preview/", {"text": "**Bold** [[Plan]]"}).text
    assert "<strong>Bold</strong>" in shown
    assert 'target="_blank"' in shown
    assert writer.api("page.list")["items"] == []


def test_moving_deleting_and_restoring(writer, plan):
    parent, at = writer.api("page.create", title="Team")["id"], f"{WIKI}/{plan['id']}"
    writer.browser.post(f"{at}/move/", {"parent": parent})
    assert plan["id"] not in writer.browser.get(f"{WIKI}/{parent}/move/").text
    writer.browser.post(f"{at}/delete/")
    assert writer.browser.get(f"{WIKI}/pages/release-plan/").status_code == 404
    assert "release-plan" in writer.browser.get(f"{WIKI}/deleted/").text
    shown = writer.browser.post(f"{at}/restore/", {"revision": 1, "base_revision": 1}, follow=True)
    assert "Ship on Friday." in shown.text
    assert writer.api("page.inspect", id=plan["id"])["parent"] == parent


def test_who_may_open_what(writer, reader, outsider, plan):
    at = f"{WIKI}/{plan['id']}"
    reading = [f"{WIKI}/", f"{WIKI}/pages/release-plan/", f"{at}/history/", f"{at}/history/1/"]
    writing = [f"{WIKI}/new/", f"{at}/edit/", f"{at}/move/", f"{at}/delete/"]
    for path in (*reading, f"{WIKI}/new/?title=Later", *writing):
        statuses = [person.browser.get(path).status_code for person in (writer, reader, outsider)]
        assert statuses == [200, 403 if path in writing else 200, 404], path


def test_lists_make_a_fixed_number_of_queries(writer, plan):
    paths = [f"{WIKI}/", f"{WIKI}/deleted/", f"{WIKI}/pages/release-plan/", f"{WIKI}/new/"]
    paths += [f"{WIKI}/{plan['id']}/history/", "/brains/shop/topics/", "/brains/shop/topics/about/"]
    browser = writer.browser

    def grow(word, revision):
        text = f"The {word} lives in {word}/main.py."
        page = writer.api("page.create", title=word, text=f"{text} [[Release plan]]")
        writer.api("page.delete", id=writer.api("page.create", title=f"Old {word}")["id"])
        writer.api(
            "page.update", id=plan["id"], base_revision=revision, text=f"[[{word}]]" * revision
        )
        evidence = [{"source": page["source"], "quote": text}]
        typed = {"subject": word, "predicate": "status", "value": "live"}
        writer.api("memory.contribute", text=text, evidence=evidence, **typed)

    def count(path):
        with CaptureQueriesContext(connection) as queries:
            assert browser.get(path).status_code == 200
        return len(queries)

    grow("queue", 1)
    few = {path: count(path) for path in paths}
    for revision, word in enumerate(("cache", "mailer", "ledger"), 2):
        grow(word, revision)
    assert {path: count(path) for path in paths} == few
