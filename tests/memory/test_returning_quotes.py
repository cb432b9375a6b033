import pytest

from tests.support.documents import as_file
from tests.support.trees import index_folder, snapshot

FRIDAY = "Releases ship every Friday."


@pytest.fixture(params=["page", "document"])
def write(request, writer):
    """Stores the next version of one source, and returns its id."""

    def page(text):
        for old in writer.api("page.list")["items"]:
            saved = writer.api(
                "page.update", id=old["id"], base_revision=old["revision"], text=text
            )
            return saved["source"]
        return writer.api("page.create", title="Plan", text=text)["source"]

    def document(text):
        return writer.api("source.import", **as_file("plan.md", text))["id"]

    return page if request.param == "page" else document


def quote(writer, source):
    evidence = [{"source": source, "quote": FRIDAY}]
    return writer.agent("memory.contribute", text=FRIDAY, evidence=evidence)["id"]


def kinds_recalled(writer):
    items = writer.agent("memory.recall", query="when do releases ship")["items"]
    return [item["kind"] for item in items]


def test_a_withdrawn_claim_stays_out_when_its_text_comes_back(writer, write):
    writer.api("memory.withdraw", id=quote(writer, write(FRIDAY)), reason="Wrong")
    write("oops")
    write(FRIDAY)
    assert kinds_recalled(writer) == ["passage"]


def test_a_withdrawn_claim_stays_out_when_its_page_is_restored(writer):
    page = writer.api("page.create", title="Plan", text=FRIDAY)
    writer.api("memory.withdraw", id=quote(writer, page["source"]), reason="Wrong")
    writer.api("page.delete", id=page["id"])
    writer.api("page.restore", id=page["id"], revision=1)
    assert kinds_recalled(writer) == ["passage"]


def test_a_held_claim_is_active_again_when_its_quote_is_back(writer, write):
    claim = quote(writer, write(FRIDAY))
    write("oops")
    assert writer.api("memory.inspect", id=claim)["status"] == "held"
    source = write(FRIDAY)
    shown = writer.api("memory.inspect", id=claim)
    assert shown["status"] == "active"
    assert [(row["source"], row["gone"]) for row in shown["citations"]] == [(source, False)]


def test_a_claim_that_was_contradicted_meanwhile_comes_back_disputed(writer, write):
    claim = quote(writer, write(FRIDAY))
    write("oops")
    writer.api("memory.contribute", text="Releases do not ship every Friday.")
    write(FRIDAY)
    shown = writer.api("memory.inspect", id=claim)
    assert (shown["status"], len(shown["conflicts"] + shown["challengers"])) == ("active", 1)


TREES = [
    (snapshot, {"plan.md": FRIDAY}),
    (snapshot, {"plan.py": f'"""{FRIDAY}"""'}),
    (index_folder, {"plan.md": FRIDAY}),
]


def quote_its_file(writer):
    [source] = writer.api("source.list")["items"]
    return quote(writer, source["id"])


@pytest.mark.parametrize(("send", "files"), TREES)
def test_a_withdrawn_claim_stays_out_when_a_forgotten_tree_is_back(writer, send, files):
    tree = send(writer.api, files)["id"]
    writer.api("memory.withdraw", id=quote_its_file(writer), reason="Wrong")
    writer.api("tree.forget", id=tree)
    send(writer.api, files)
    assert kinds_recalled(writer) == ["passage"]


@pytest.mark.parametrize(("send", "files"), TREES)
def test_a_held_claim_is_active_again_when_a_forgotten_tree_is_back(writer, send, files):
    tree = send(writer.api, files)["id"]
    claim = quote_its_file(writer)
    writer.api("tree.forget", id=tree)
    assert writer.api("memory.inspect", id=claim)["status"] == "held"
    send(writer.api, files)
    assert writer.api("memory.inspect", id=claim)["status"] == "active"


def test_anothers_folder_or_an_agents_does_not_take_over_a_forgotten_one(writer, teammate):
    files = {"plan.md": FRIDAY}
    tree = index_folder(writer.api, files)["id"]
    claim = quote_its_file(writer)
    writer.api("tree.forget", id=tree)
    index_folder(teammate.api, files)
    index_folder(writer.agent, files)
    shown = writer.api("memory.inspect", id=claim)
    assert (shown["status"], shown["citations"][0]["gone"]) == ("held", True)
