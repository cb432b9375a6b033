import re

from hypothesis import given, settings
from hypothesis import strategies as st

from recollect_client._shared.text import clean_json, clip


def test_nul_and_lone_surrogates_are_replaced_in_values_and_keys():
    dirty = {"a\x00": ["b\ud800", {"\udfff": 1}], "kept": "<|endoftext|> 部署 🙂"}

    assert clean_json(dirty) == {"a�": ["b�", {"�": 1}], "kept": "<|endoftext|> 部署 🙂"}


def test_clipping_keeps_both_ends_and_counts_the_cut():
    head, size, tail = re.split(
        r"\n\[… (\d+) characters cut …\]\n", clip("a" * 500 + "z" * 500, 99)
    )

    assert (set(head), set(tail)) == ({"a"}, {"z"})
    assert len(head) + int(size) + len(tail) == 1000


@settings(derandomize=True, deadline=None)
@given(st.integers(0, 200), st.integers(0, 200))
def test_clipping_respects_the_limit_and_spares_what_fits(length, limit):
    clipped = clip("x" * length, limit)

    assert len(clipped) <= limit
    assert (clipped == "x" * length) == (length <= limit)
