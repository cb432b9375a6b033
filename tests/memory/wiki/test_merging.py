import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.wiki.merging import merge_texts

BASE = "One.\n\nTwo.\n\nThree."
LINES = st.lists(st.sampled_from(["", "a", "b", "c", "d"]), min_size=1, max_size=8).map("\n".join)


@pytest.fixture
def page(writer):
    return writer.api("page.create", title="Plan", text=BASE)["id"]


def text_of(person, page):
    return person.api("page.inspect", id=page)["text"]


def edit(person, page, **fields):
    fields = {"title": "Plan", "base_revision": 1} | fields
    return person.browser.post(f"/brains/shop/wiki/{page}/edit/", fields)


@pytest.mark.parametrize(
    ("mine", "theirs", "merged"),
    [
        ("A b c", "a B c", "A B c"),
        ("x a b c", "a b c y", "x a b c y"),
        ("a c", "a b c d", "a c d"),
        ("a X c", "a X c d", "a X c d"),
        ("a x b c", "a B c", "a x B c"),
        ("a X c", "a Y c", None),
        ("a c", "a B c", None),
        ("a b c x", "a b c y", None),
    ],
)
def test_what_merges(mine, theirs, merged):
    merge = merge_texts(*(text.replace(" ", "\n") for text in ("a b c", mine, theirs)))
    assert (None if merge.overlaps else merge.text().replace("\n", " ")) == merged


@given(LINES, LINES, LINES)
def test_no_new_line_is_lost_and_one_edit_alone_stands(base, mine, theirs):
    merge = merge_texts(base, mine, theirs)
    keys = [overlap.key for overlap in merge.overlaps]
    added = {*mine.split("\n"), *theirs.split("\n")} - {*base.split("\n")}
    assert added <= {*merge.text(keys, keys).split("\n")}
    assert len(set(keys)) == len(keys)
    assert merge_texts(base, mine, base).text() == merge_texts(base, base, mine).text() == mine


def test_a_stale_edit_merges_on_request_with_a_new_title_too(writer, teammate, page):
    teammate.api("page.update", id=page, base_revision=1, title="Aims", text=f"{BASE} Theirs.")
    mine = {"id": page, "base_revision": 1, "title": "Plan", "text": f"Mine. {BASE}"}
    assert writer.api.refusal("page.update", **mine)[0] == 409
    saved = writer.api("page.update", **mine, merge=True)
    assert (saved["merged"], saved["title"]) == (True, "Aims")
    assert text_of(writer, page) == f"Mine. {BASE} Theirs."
    assert not writer.api("page.update", **mine, merge=True)["changed"]
    assert writer.api.refusal("page.update", **mine | {"title": "Goals"}, merge=True)[0] == 409


def test_each_overlap_is_decided_and_the_rest_merges(writer, teammate, page):
    edit(teammate, page, text="1\n\n2\n\nThree, theirs.")
    mine = "I\n\nII\n\nThree."
    assert edit(writer, page, text=mine).text.count('name="keep_theirs"') == 2
    assert edit(writer, page, text=mine, over=2, keep_mine=["0-1"]).status_code == 200
    edit(writer, page, text=mine, over=2, keep_mine=["0-1"], keep_theirs=["0-1", "2-3"])
    assert text_of(writer, page) == "1\nI\n\n2\n\nThree, theirs."


def test_a_merge_never_brings_back_what_was_erased_from_its_base(manager, writer, page):
    manager.api("page.update", id=page, base_revision=1, text=f"{BASE}\n\nFour.")
    manager.api("memory.erase_text", text="Three")
    mine = {"id": page, "base_revision": 1, "text": f"Zero.\n\n{BASE}", "merge": True}
    assert "has been erased" in writer.api.refusal("page.update", **mine)[1]


def test_a_merge_past_the_limit_is_refused(writer, page):
    writer.api("page.update", id=page, base_revision=1, text=f"{BASE}\n{'. ' * 51_000}")
    mine = {"id": page, "base_revision": 1, "text": f"{', ' * 51_000}\n{BASE}", "merge": True}
    assert "too long" in writer.api.refusal("page.update", **mine)[1]


def test_a_tick_follows_its_task_through_other_edits(writer, teammate):
    text = "- [ ] Tag\n> 1. [ ] Push [ ]\n\n```\n- [ ] Code\n```"
    page = writer.api("page.create", title="Release", text=text)["id"]
    teammate.api("page.update", id=page, base_revision=1, text=f"- [ ] Test\n{text}")
    for line, done in ((1, True), (2, True), (1, False)):
        writer.api("page.tick", id=page, revision=1, line=line, done=done)
    assert text_of(writer, page).startswith("- [ ] Test\n- [ ] Tag\n> 1. [x] Push [ ]\n")
    assert writer.api.refusal("page.tick", id=page, revision=1, line=5)[0] == 400
    teammate.api("page.update", id=page, base_revision=5, text="- [ ] Do not tag")
    assert writer.api.refusal("page.tick", id=page, revision=1, line=1)[0] == 409
