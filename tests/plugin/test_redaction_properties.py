import json
import string

from hypothesis import given
from hypothesis import strategies as st

from recollect_client._shared.redaction.scrubbing import (
    redact,
    scrub,
    scrub_and_clip,
    strip_private,
)
from tests.plugin.test_redaction import FILLER, GITHUB_TOKEN, KEY_END, KEY_START, ORDINARY, SECRETS

FRAGMENTS = ["password", "TOKEN", "=", ": ", '"', '\\"', "'", " ", "\n", "hunter2", "--", "://"]
FRAGMENTS += ["@", ":", "Bearer ", GITHUB_TOKEN, KEY_START, KEY_END, "word", ",", "(", "$"]
FRAGMENTS += ["A_KEY", FILLER, "redis-cli -a ", "\0", "é", "curl -u ", "Cookie: ", "mysql -p"]
TAGS = ["<private>", "</private>", "<PRIVATE x>", "<recollect-memory>", "</recollect-memory>"]

# No six characters in a row of one of these occur in any text around it.
secrets = st.text(string.ascii_letters + string.digits, min_size=40, max_size=60).map(
    lambda drawn: "J7" + "".join(f"{character}Q" for character in drawn)
)
lines = st.lists(
    st.sampled_from(ORDINARY + [s.replace("@@", FILLER, 1) for s in SECRETS]), max_size=3
)


def joined(pieces, most=12):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


def assert_gone(secret, text):
    assert not [start for start in range(len(secret) - 5) if secret[start : start + 6] in text]


@given(
    st.sampled_from(SECRETS),
    secrets,
    lines,
    lines,
    st.sampled_from(["\n", "\r\n", "\n    ", "\n\t", " ", " && "]),
    st.integers(0, 2),
)
def test_a_secret_goes_wherever_it_stands(template, secret, before, after, separator, depth):
    text = separator.join([*before, template.replace("@@", secret, 1), *after])
    for _ in range(depth):
        text = json.dumps({"output": text})

    assert_gone(secret, scrub(text))


@given(
    st.sampled_from(SECRETS),
    secrets,
    st.sampled_from([100, 4000]),
    # Where the kept end stops, where the thrown-away edge begins, and where the window ends.
    st.sampled_from([0, 32_000, 40_000]),
    st.integers(-200, 50),
    st.booleans(),
    # Redaction shrinks this to nothing, which draws far text into what is kept.
    st.sampled_from(["word ", f"ghp_{'x' * 4000} "]),
    st.sampled_from([5000, 100_000]),
)
def test_no_cut_lets_part_of_a_secret_through(
    template, secret, limit, edge, offset, is_in_head, padding, rest
):
    near, far = (
        (padding * (size // len(padding))).ljust(size)
        for size in (max(0, limit // 2 + edge + offset), rest)
    )
    parts = [near, template.replace("@@", secret, 1), far]

    kept = scrub_and_clip("\n".join(parts if is_in_head else reversed(parts)), limit)

    assert len(kept) <= limit
    assert_gone(secret, kept)


@given(
    joined([*TAGS, "a", "<", ">"]), joined([*TAGS[:1], *TAGS[2:], "a", "<"]), joined([*TAGS, "a"])
)
def test_private_text_goes_whatever_tags_surround_it(before, inside, after):
    assert "KESTREL" not in strip_private(f"{before}<private>{inside}KESTREL</private>{after}")


@given(joined(FRAGMENTS))
def test_redacting_twice_changes_nothing_more(text):
    assert redact(redact(text)) == redact(text)


@given(st.lists(st.sampled_from(ORDINARY), max_size=6).map("\n".join))
def test_ordinary_lines_stay_in_any_order(text):
    assert scrub(text) == text


@given(st.text(st.characters()) | joined(FRAGMENTS + TAGS + ["\ud83d"]), st.integers(0, 80))
def test_any_text_comes_out_storable_and_within_its_limit(text, limit):
    kept = scrub_and_clip(text, limit)

    assert b"\0" not in kept.encode()
    assert len(kept) <= limit
