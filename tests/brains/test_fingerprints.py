import json
import re
import sys

import pytest
from django.contrib.contenttypes.models import ContentType
from django.db.models import Value
from hypothesis import given
from hypothesis import strategies as st

from brains.erasure.fingerprints import (
    decrypt_fingerprints,
    encrypt_fingerprints,
    fingerprint_of,
    recover_strings,
    strings_in,
)
from brains.erasure.redaction import may_contain, redact_text

TEXTS = st.text("aAbsSſßẞiIİıσςΣ𐐀𐐨 \n\t\u00a0.", max_size=30)


@given(TEXTS.filter(str.strip).map(lambda text: text.strip()[:4]), st.lists(TEXTS, max_size=4))
def test_a_string_is_found_exactly_where_erasure_would_find_it(literal, texts):
    erased = [redact_text(text, literal) for text in texts]
    found = list(recover_strings([fingerprint_of(literal)], texts).values())
    assert bool(found) == (erased != texts)
    for spelling in found:
        assert [redact_text(text, spelling) for text in texts] == erased


def is_passed(text, literal):
    return ContentType.objects.filter(may_contain(Value(f"So {text}."), literal)).exists()


@pytest.mark.parametrize(
    "literal", ["kiss", "Straße", "ΟΔΟΣ", "пароль", "密码", "𐐀𐐨", 'a"b', "(?i)[^$.+|]{2}", "--"]
)
def test_the_database_passes_on_every_spelling_and_little_else(db, literal):
    odd = literal.replace("k", "\u212a").replace("i", "\u0130").replace("s", "\u017f")
    spellings = [literal, literal.lower(), odd, "*\n".join(literal), json.dumps([literal])]
    assert [text for text in spellings if not is_passed(text, literal)] == []
    assert is_passed("other words", literal) == (literal == "--")


def test_the_database_passes_on_words_only_if_they_stand_together(db):
    gaps = [" ", "\r\n  ", "** ~", "\u00a0", "\\n\\t", "\\u2003"]
    assert [gap for gap in gaps if not is_passed(f"red{gap}eagle", "red eagle")] == []
    assert not is_passed("red kite, golden eagle", "red eagle")


def test_every_letter_is_found_in_each_case_that_erasure_matches():
    cased = "".join(c for c in map(chr, range(sys.maxunicode)) if c.lower() != c.upper())
    pairs = [(a, b) for a in cased for b in re.findall(a, cased, re.IGNORECASE)]
    wanted, stored = ("".join(side) for side in zip(*pairs, strict=True))
    assert list(recover_strings([fingerprint_of(wanted)], [stored]).values()) == [stored]


def test_strings_are_found_far_into_much_text_but_not_across_two_texts():
    prints = [fingerprint_of(text) for text in ("Red  Kestrel", "blue heron", "grey falcon")]
    texts = ["blue", "heron", *["filler " * 1000] * 100, "a RED\r\n kestrel", "GREY FALCONS"]
    assert recover_strings(prints, texts) == {prints[0]: "RED kestrel", prints[2]: "GREY FALCON"}


@pytest.mark.parametrize("stored", [{'a "b"\nc': 1}, ['{"k": ["a \\"b\\"\\nc"]}']])
def test_a_string_is_found_inside_json(stored):
    assert list(recover_strings([fingerprint_of('A "B" C')], strings_in(stored)).values()) == [
        'a "b" c'
    ]


def test_a_sealed_print_shows_nothing_to_test_guesses_with():
    item = fingerprint_of("kestrel")
    assert item.digest not in encrypt_fingerprints([item])
    assert decrypt_fingerprints(encrypt_fingerprints([item])) == [item]
