"""The language rules read long words and long runs of one character as they read short ones."""

import pytest

from memory.claims.schemas import CLAIM_CHARACTERS
from memory.language import cues
from memory.language.errors import error_line, is_about_error
from memory.language.negations import flipped_sentence
from memory.language.reversals import Relation, relate
from memory.language.sentences import is_question, words_of

LONG = CLAIM_CHARACTERS - 100
SPACES = " " * LONG


@pytest.mark.parametrize("unit", ["a", "1", "a.", "a-", "a/"])
def test_a_long_word_that_is_dropped_leaves_another_claim_alone(unit):
    word = unit * (LONG // len(unit))
    assert relate("We use Redis.", f"Billing switched from {word}.") is Relation.NONE


def test_a_long_claim_restates_itself():
    text = " ".join(f"for host{number}" for number in range(300))
    assert relate(text, text) is Relation.RESTATES


def test_a_change_of_topic_takes_the_whole_run_of_spaces():
    assert cues.CHANGE_OF_TOPIC.split(f"use uv{SPACES}btw run it") == ["use uv", "btw run it"]
    assert not cues.CHANGE_OF_TOPIC.search(f"use{SPACES}uv")


@pytest.mark.parametrize(
    "gap", [SPACES, f"{SPACES}- ", f",{SPACES}"], ids=["bare", "dash", "comma"]
)
def test_a_request_to_remember_starts_where_the_statement_ends(gap):
    assert cues.ASKS_TO_REMEMBER_THAT.search(f"use uv{gap}remember that").start() == len("use uv")
    assert not cues.ASKS_TO_REMEMBER_THAT.search(f"use{gap}uv")


def test_only_closing_question_marks_make_a_question():
    assert is_question("It works" + "?!" * (LONG // 2))
    assert not is_question("It prints " + "?" * LONG + " twice")


def test_an_error_is_found_among_deeply_indented_lines():
    assert error_line(f"{SPACES}fine\n{SPACES}access denied") == "access denied"


def test_an_error_is_recognised_whatever_its_long_path():
    error = f"cannot open socket {'a.' * (LONG // 2)}/run/ twice"
    assert is_about_error("It cannot open the socket twice.", error)
    assert not is_about_error("It cannot open the socket twice.", error.replace("/", ""))


def test_a_flipped_negation_is_found_after_many_others():
    statement = "".join(f"not x{number} " for number in range(400)) + "and do not cache tokens"
    assert flipped_sentence(statement, ["We cache tokens."]) == "We cache tokens."


@pytest.mark.parametrize("gap", [" ", ", "])
def test_a_dropped_negation_is_found_in_evidence_with_very_many(gap):
    evidence = (
        "".join(f"never x{number % 50}{gap}" for number in range(8000)) + "never cache tokens"
    )
    assert flipped_sentence("We cache tokens.", [evidence]) == evidence


def test_only_the_words_of_short_texts_are_kept():
    short, long = "Redis is not used", "Redis is not used. " * 200
    assert words_of(short) is words_of(short)
    assert words_of(long) is not words_of(long)
    assert words_of(long) == words_of(short) * 200
