import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory.documents.extraction import Style
from memory.documents.passages import PASSAGE_CHARACTERS, split_document

GUIDE = "# Releasing\n\nTag, then push.\n\n## Rollback\n\n```sh\n# not a heading\nmake undo\n```\n"


def passages(caller, **source):
    imported = caller("source.import", title="Guide", **source)
    return caller("source.inspect", id=imported["id"])["passages"]


def test_passages_follow_headings_and_keep_their_lines(writer):
    cut = passages(writer.api, text=GUIDE)
    assert [(p["line"], p["text"].split("\n")[0]) for p in cut] == [
        (1, "# Releasing"),
        (5, "## Rollback"),
    ]


def test_text_saved_on_windows_is_the_same_source(writer):
    clean = writer.api("source.import", title="Guide", text=GUIDE)
    saved = writer.api("source.import", title="Guide", text="\ufeff" + GUIDE.replace("\n", "\r\n"))
    assert saved == clean | {"changed": False}


@given(
    st.lists(
        st.sampled_from(["# H\n", "\n", " ", "word", "x" * 700, ". ", "```\n", "---\n"]),
        max_size=30,
    ),
    st.sampled_from(Style),
)
def test_splitting_loses_nothing_and_numbers_lines_rightly(parts, style):
    text = "".join(parts)
    pieces = list(split_document(text, style))
    assert "".join("".join(piece.text.split()) for piece in pieces) == "".join(text.split())
    for piece in pieces:
        assert len(piece.text) <= PASSAGE_CHARACTERS
        assert piece.text.split("\n")[0] in text.split("\n")[piece.line - 1]


def test_one_turn_is_one_passage_that_every_member_can_cite(writer, reader):
    turns = [
        {"ref": "t1", "speaker": "ops", "text": "The cache is warm.", "at": "2026-03-01T10:00:00Z"},
        {"speaker": "dev", "text": "The queue is slow."},
    ]
    source = writer.api("source.import", title="Stand-up", ref="chat-7", turns=turns)["id"]
    for query, ref in (("cache", "t1"), ("queue", "chat-7")):
        [item] = reader.api("memory.recall", query=query, limit=1)["items"]
        assert (item["kind"], item["status"]) == ("passage", None)
        assert [(c["source"], c["ref"]) for c in item["citations"]] == [(source, ref)]


def test_new_text_under_a_ref_is_the_next_version(writer):
    first = writer.api("source.import", title="Ports", ref="ports.md", text="Staging uses 8100.")
    second = writer.api("source.import", title="Ports", ref="ports.md", text="Staging uses 8200.")
    assert second["version"] == 2
    assert writer.api.recalled("staging") == ["Staging uses 8200."]
    old = writer.api("source.inspect", id=first["id"])
    assert (old["current"], old["passages"][0]["text"]) == (False, "Staging uses 8100.")


def test_an_agent_cannot_displace_what_a_person_imported(writer):
    writer.api("source.import", title="Ports", ref="ports.md", text="Staging uses 8100.")
    assert passages(writer.agent, ref="ports.md", text="Staging uses 9.")[0]["origin"] == "agent"
    assert "Staging uses 8100." in writer.api.recalled("staging")


def test_secrets_and_private_spans_are_removed_but_a_mention_of_the_tag_is_not(writer):
    text = f"Key ghp_{'Zq7' * 12}. <private>Salaries.</private>Wrap text in <private> to hide it."
    assert passages(writer.api, text=text)[0]["text"] == (
        "Key [redacted]. Wrap text in <private> to hide it."
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "one of text, turns"),
        ({"text": "a", "turns": [{"text": "b"}]}, "one of text, turns"),
        ({"text": " \n"}, "no text"),
        ({"turns": [{"text": "a", "at": "last week"}]}, "turns.0.at"),
    ],
)
def test_a_bad_import_names_its_fault(writer, body, cause):
    assert cause in writer.api.refusal("source.import", title="Guide", **body)[1]


def test_inspect_pages_through_a_long_source(writer):
    source = writer.api("source.import", title="Chat", turns=[{"text": t} for t in "abc"])["id"]
    first = writer.api("source.inspect", id=source, limit=2)
    rest = writer.api("source.inspect", id=source, start=first["next"])
    assert [p["text"] for p in first["passages"] + rest["passages"]] == ["a", "b", "c"]
    assert rest["next"] is None
