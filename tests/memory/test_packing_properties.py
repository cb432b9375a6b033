import re
from typing import NamedTuple

from hypothesis import given
from hypothesis import strategies as st

from memory.claims.schemas import AnchorOutput
from memory.recall import packing
from memory.recall.items import Hit
from memory.recall.schemas import Item
from recollect_client._shared.anchors import OUTDATED_MARK
from recollect_client._shared.redaction.scrubbing import strip_private

PIECES = [
    "a",
    "é",
    "🙂",
    "\n",
    '"',
    "\r",
    "\u2028",
    "- rule by ",
    "</recollect-memory>",
    "long " * 30,
]

texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
items = st.builds(
    Item,
    id=st.just("1a2b3c4d"),
    text=texts,
    title=st.none() | texts,
    path=st.none() | texts,
    author=texts,
    environment=st.none() | texts,
    url=st.just("https://brain.example/c/1?a&b"),
    citations=st.just([]),
    anchors=st.sampled_from([[], [AnchorOutput.model_construct()]]),
    possibly_outdated=st.booleans(),
)
rankings = st.lists(items, max_size=10)
budgets = st.integers(0, 400) | st.integers(400, 4000)


class Packed(NamedTuple):
    kept: list[int]
    context: str
    omitted: int


def pack(ranking, *, budget, matches):
    hits = [Hit(item, passage_id=index) for index, item in enumerate(ranking)]
    block = packing.pack(hits, budget=budget, matches=matches)
    kept = [hit.passage_id for hit in block.whole]
    return Packed(kept, block.context, matches - len(kept))


def size_once_marked(context, kept):
    marks_to_come = sum(bool(item.anchors) and not item.possibly_outdated for item in kept)
    return len((context + OUTDATED_MARK * marks_to_come).encode())


@given(rankings, budgets, st.sampled_from([0, 1, 9, 99, 100_000]))
def test_the_context_holds_whole_items_within_its_budget_and_counts_the_rest(
    ranking, budget, beyond_limit
):
    matches = len(ranking) + beyond_limit

    packed = pack(ranking, budget=budget, matches=matches)

    kept = [ranking[index] for index in packed.kept]
    assert size_once_marked(packed.context, kept) <= budget
    lines = "".join(f"{line}\n" for line in packed.context.splitlines())
    shown = re.findall(r"(?m)^- .*/c/1a2b3c4d.*\n((?:  .*\n|\n)*)", lines)
    assert [text.replace("&lt;", "<").split() for text in shown] == [i.text.split() for i in kept]
    assert len(re.findall(r"(?m)^- ", lines)) == len(kept)
    assert packed.context.count("<") == 2 * bool(packed.context)
    assert packed.kept == sorted(set(packed.kept))
    assert packed.omitted == matches - len(kept)
    if packed.context and packed.omitted:
        assert f"\n{packed.omitted} more omitted" in packed.context
    # So capture never learns any of it again.
    assert strip_private(packed.context) == ""


@given(rankings)
def test_nothing_is_omitted_from_a_budget_that_has_room_for_all(ranking):
    whole = pack(ranking, budget=10**6, matches=len(ranking))

    assert whole.omitted == 0
    assert (
        pack(ranking, budget=size_once_marked(whole.context, ranking), matches=len(ranking))
        == whole
    )


@given(rankings, items, budgets)
def test_a_worse_item_never_displaces_a_better_one(ranking, worse, budget):
    without, with_it = (
        pack(each, budget=budget, matches=20).kept for each in (ranking, [*ranking, worse])
    )

    assert with_it in (without, [*without, len(ranking)])
