import pytest

from memory.models import Proposal, Source
from memory.wiki.proposals import services
from tests.config.test_mcp_tools import BRIDGE, call, listed
from tests.support.sessions import HostSession, prompt

TEXT = "Run `make deploy`.\n\nWait <b>an hour</b>.\n\nTell the team."
SECRET = "ghp_" + "a1B2" * 9


@pytest.fixture
def page(manager):
    return manager.api("page.create", title="Release", text=TEXT)["id"]


@pytest.fixture
def mend(writer, page):
    change = {"old": "deploy", "text": "zeppelin", "note": "Renamed.", "base_revision": 1}
    return writer.agent("page.propose", id=page, **change)["id"]


def read(caller, name, **arguments):
    [block] = call(caller, name, **arguments)["content"]
    return block["text"]


def text_of(person, page):
    return person.api("page.inspect", id=page)["text"]


@pytest.mark.parametrize("params", [BRIDGE, {}])
def test_a_model_reads_a_page_once_and_without_html(reader, page, params):
    shown = read(reader.agent, "page.inspect", params=params, slug="Release")
    assert shown.endswith(f"\n\n{TEXT}")
    assert (shown.count("Tell the team"), "<p>" in shown) == (1, False)
    assert f"id: {page}\nrevision: 1\n" in shown


def test_a_model_reads_a_long_page_in_parts(writer):
    writer.api("page.create", title="Log", text="a" * 30_000 + "The end.")
    first = read(writer.agent, "page.inspect", slug="log")
    assert ("start=30000" in first, "The end." in first) == (True, False)
    assert read(writer.agent, "page.inspect", slug="log", start=30_000).endswith("\n\nThe end.")


def test_a_model_lists_the_tree_and_searches_titles(writer, reader, page):
    writer.api("page.create", title="Roll back", parent=page)

    def rows(**arguments):
        return read(reader.agent, "page.list", **arguments).split("\n")[1:]

    assert rows() == ["Release (release)", "  Roll back (roll-back)"]
    assert rows(query="BACK") == ["Release / Roll back (roll-back)"]
    assert "start=1" in rows(limit=1)[-1]
    assert "memory.recall" in read(reader.agent, "page.list", query="zeppelin")
    assert {"page.list", "page.inspect"} <= listed(reader.agent, **BRIDGE)
    assert listed(writer.agent, **BRIDGE) - listed(reader.agent, **BRIDGE) >= {"page.propose"}


def test_it_is_evidence_only_once_accepted(manager, writer, teammate, page, mend):
    quoting = {"text": "Run `make zeppelin`.", "evidence": [{"quote": "make zeppelin"}]}
    assert teammate.agent.recalled("zeppelin") == []
    assert "zeppelin" not in str(teammate.agent("page.inspect", id=page))
    assert teammate.agent("memory.contribute", **quoting)["status"] == "held"

    assert (
        "-Run `make deploy`.\n+Run `make zeppelin`."
        in (manager.api("proposal.inspect", id=mend)["changes"])
    )
    manager.api("proposal.accept", id=mend)

    assert "make zeppelin" in str(teammate.agent.recalled("zeppelin"))
    newest = manager.api("page.history", id=page)["items"][0]
    assert (newest["author"], newest["note"]) == ("manager", "Proposed by writer's agent: Renamed.")
    assert "manager has already accepted" in writer.api.refusal("proposal.decline", id=mend)[1]


def test_it_merges_with_later_edits_and_loses_nothing_on_overlap(manager, writer, page):
    manager.api("page.update", id=page, base_revision=1, text=TEXT.replace("team", "shop"))
    late = {"id": page, "base_revision": 1}
    apart = writer.agent("page.propose", **late, text=TEXT.replace("deploy", "ship"))["id"]
    overlapping = writer.agent("page.propose", **late, old="the team", text="everyone")["id"]

    assert "-Tell" not in manager.api("proposal.inspect", id=apart)["changes"]
    manager.api("proposal.accept", id=apart)
    merged = TEXT.replace("team", "shop").replace("deploy", "ship")
    assert manager.api.refusal("proposal.accept", id=overlapping)[0] == 409
    assert text_of(manager, page) == merged

    seen = manager.api("proposal.inspect", id=overlapping)["merged"]
    keys = [overlap["key"] for overlap in seen["overlaps"]]
    choice = {"id": overlapping, "base_revision": seen["revision"], "keep_mine": keys}
    manager.api("page.update", id=page, base_revision=3, text=merged.replace("shop", "owner"))
    assert manager.api.refusal("proposal.accept", **choice)[0] == 409
    manager.api("proposal.accept", **choice | {"base_revision": 4}, keep_theirs=keys)
    assert text_of(manager, page).endswith("Tell the owner.\nTell everyone.")


def test_a_title_names_a_page_or_asks_for_a_new_one(manager, writer, page):
    edit = writer.agent("page.propose", title="release", text="All new.")
    assert (edit["page"], edit["title"], edit["base_revision"]) == (page, "Release", 1)
    assert manager.api("proposal.inspect", id=edit["id"])["is_base_assumed"]

    new = writer.agent("page.propose", title="Undo", text="Revert.", parent=page)["id"]
    assert writer.agent.refusal("page.inspect", slug="undo")[0] == 404
    assert manager.api("proposal.accept", id=new)["parent"] == page

    manager.api("page.create", title="Undo")
    assert "Several pages" in writer.agent.refusal("page.propose", title="Undo", text="x")[1]


def test_the_editor_accepts_a_new_page_elsewhere_and_outlives_a_decision(manager, writer, page):
    first, second = (
        writer.agent("page.propose", title=title, text="Revert.", parent=page)["id"]
        for title in ("Undo", "Redo")
    )
    address = "/brains/shop/wiki/new/?proposal="
    assert "Revert." in manager.browser.get(address + first).text
    manager.browser.post(address + first, {"title": "Undo", "text": "", "parent": ""})
    made = manager.api("page.inspect", slug="undo")
    assert (made["text"], made["parent"]) == ("", None)
    assert Proposal.objects.get(pk=first).status == "accepted"

    writer.api("proposal.decline", id=second)
    manager.browser.post(address + second, {"title": "Redo", "text": "My words."})
    assert manager.api("page.inspect", slug="redo")["text"] == "My words."


@pytest.mark.parametrize(
    ("arguments", "status", "remedy"),
    [
        ({"old": "make ship"}, 400, "Copy it exactly"),
        ({"old": "e"}, 400, "more than once"),
        ({"text": TEXT.replace("\n", "\r\n")}, 400, "already says"),
        ({"text": " "}, 400, "would be empty"),
        ({"old": "deploy", "text": "x" * 200_000}, 400, "200,000"),
        ({"base_revision": 7}, 409, "Read the page again"),
        ({"id": None}, 400, "or a title"),
        ({"title": "Release\U000e0041"}, 400, "invisible"),
        ({"id": None, "title": "Relaese", "old": "deploy"}, 404, "No page has that title"),
    ],
)
def test_a_bad_proposal_is_refused_with_the_remedy(writer, page, arguments, status, remedy):
    refused = writer.agent.refusal("page.propose", **{"id": page, "text": "New."} | arguments)
    assert (refused[0], remedy in refused[1]) == (status, True), refused


def test_proposals_are_bounded_and_not_repeated(writer, teammate, manager, page, monkeypatch):
    monkeypatch.setattr(services, "MOST_FROM_A_USER", 1)
    monkeypatch.setattr(services, "MOST_IN_A_BRAIN", 2)
    first = writer.agent("page.propose", id=page, text="One.")["id"]
    assert writer.agent("page.propose", id=page, text="One.")["id"] == first
    assert "your proposals" in writer.agent.refusal("page.propose", id=page, text="Two.")[1]
    teammate.agent("page.propose", id=page, text="One.")
    assert "this Brain" in manager.agent.refusal("page.propose", id=page, text="Two.")[1]

    manager.api("proposal.decline", id=first)
    assert "declined" in writer.agent.refusal("page.propose", id=page, text="One.")[1]
    writer.agent("page.propose", id=page, text="Two.")


def test_secrets_are_scrubbed_and_invisible_characters_shown(writer, page):
    text = f"Use {SECRET}.\U000e0041\U000e0100"
    made = writer.agent("page.propose", title=f"Key {SECRET}", text=text, note=SECRET)
    assert "secret" in made["warnings"][0]
    assert SECRET not in str(Proposal.objects.values().get())
    assert "<U+E0041><U+E0100>" in writer.api("proposal.inspect", id=made["id"])["changes"]


def test_erased_text_leaves_proposals_and_cannot_return(manager, writer, page, mend):
    quote = "Tell the team."
    claim = manager.api("memory.contribute", text=quote, evidence=[{"quote": quote}])["id"]
    assert manager.api("memory.erase", id=claim)["proposals"] == 1
    assert manager.api("memory.erase_text", text="an hour")["proposals"] == 1
    assert writer.agent.refusal("page.propose", id=page, text=TEXT + " Now.")[0] == 409

    manager.api("proposal.accept", id=mend)
    assert text_of(manager, page) == "Run `make zeppelin`.\n\nWait <b>[erased]</b>.\n\n[erased]"
    first = manager.api("page.history", id=page)["items"][-1]["source"]
    assert manager.api("source.erase", id=first)["proposals"] == 1


def test_erasing_a_session_erases_what_it_proposed(writer, page):
    HostSession(writer.agent).play(prompt("Mend the wiki."))
    source = Source.objects.get(kind="session")
    writer.agent("page.propose", id=page, text="New.", task=str(source.session.task_id))
    assert writer.api("source.erase", id=str(source.pk))["proposals"] == 1
