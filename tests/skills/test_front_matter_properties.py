from contextlib import suppress

import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from brains.core.errors import Invalid
from skills.bundles import validate_bundle
from skills.front_matter import read_document, write_document
from tests.skills.test_bundles import strictly

PIECES = [*"ab:#-[]{},?'\"\n\t &*!|>%@`é\\", ": ", "---", "...", "no", "1.10", "\n  ", "\n- "]
PIECES += ["\x85", "\u2028", "\xa0", "\x1b", "🙂", "<<", "=", "null", "2026-13-01"]

texts = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)
keys = st.sampled_from(
    ["description", "name", "argument-hint", "tags", "metadata", "version", "on"]
)
nested = st.lists(texts, max_size=3) | st.dictionaries(texts, texts, max_size=3)
blocks = st.lists(st.tuples(keys, texts).map(": ".join) | texts, max_size=4).map("\n".join)
bodies = st.sampled_from(["Body\n", "Before\n---\nname: after\n---\n", "    indented\n"])


@given(st.dictionaries(keys, texts.map(str.strip), min_size=1), nested, bodies)
@example({"description": "a\x85a"}, ["\u2028"], "Body\n")
def test_what_is_written_reads_back_the_same_strictly_and_leniently(fields, metadata, body):
    fields |= {"metadata": metadata}

    text = write_document(fields, body)

    assert strictly(text) == (fields, body)
    assert read_document(text) == (fields, f"\n{body}", [])
    assert "---" not in text[3 : -len(f"---\n\n{body}")]


@given(blocks, bodies)
def test_whatever_is_read_leniently_keeps_its_values_when_written_strictly(block, body):
    fields = read_document(f"---\nname: release\n{block}\n---\n{body}").fields

    text = write_document(fields, body)

    assert strictly(text) == (fields, body)
    assert read_document(text).fields == fields


@given(
    st.dictionaries(keys, texts.map(str.strip), min_size=1),
    st.sampled_from([None, '"', "'", "|", ">"]),
    st.sampled_from([10, 80]),
)
def test_strict_yaml_of_any_style_is_read_as_a_strict_parser_reads_it(fields, style, width):
    block = yaml.safe_dump(fields, default_style=style, width=width)

    assert read_document(f"---\n{block}---\nBody").fields == fields


@given(blocks, bodies)
def test_any_front_matter_is_installed_as_strict_yaml_or_refused_with_a_reason(block, body):
    with suppress(Invalid):
        bundle = validate_bundle({"SKILL.md": f"---\n{block}\n---\n{body}"}, name="release")
        fields, _ = strictly(bundle.files["SKILL.md"])
        assert (fields["name"], fields["description"]) == (bundle.name, bundle.description)
