"""The keywords that are our own, because the stock ones cannot be stopped."""

from itertools import combinations

import pytest
from jsonschema import Draft202012Validator

from brains.core.errors import Invalid
from tools.calls import arguments
from tools.models import Tool

A, B = {"properties": {"a": {"const": 1}}, "required": ["a"]}, {"patternProperties": {"^b": {}}}
TO_A = {"$ref": "#/$defs/a"}


def problem(schema, given):
    try:
        arguments.check_arguments(Tool(name="t", definition={"inputSchema": schema}), given)
    except Invalid as error:
        return error.message
    return None


@pytest.mark.parametrize("rule", [False, {"const": 1}])
@pytest.mark.parametrize(
    "schema",
    [
        A | B,
        {"allOf": [A, B, True]},
        {"anyOf": [A, B]},
        {"oneOf": [A, {"required": ["c"], "properties": {"c": {}}}]},
        {"if": A, "then": B, "else": {"properties": {"c": {}}}},
        {"dependentSchemas": {"a": B}, "properties": {"a": {}}},
        {"$ref": "#/$defs/b", "$defs": {"b": B | {"$ref": "#/$defs/a"}, "a": A}},
        {"$ref": "b", "$defs": {"b": {"$id": "b", "anyOf": [TO_A, B], "$defs": {"a": A}}}},
        {"allOf": [{"additionalProperties": {"const": 2}}]},
    ],
)
def test_unevaluated_properties_are_judged_as_the_stock_validator_does(schema, rule):
    schema = schema | {"unevaluatedProperties": rule}
    values = {"a": 1, "b1": 2, "c": 2, "d": 1}
    for size in range(len(values) + 1):
        for given in map(dict, combinations(values.items(), size)):
            expected = Draft202012Validator(schema).is_valid(given)
            assert (problem(schema, given) is None) == expected, given


def test_a_pattern_behind_unevaluated_properties_is_stopped():
    schema = {"unevaluatedProperties": False, "patternProperties": {"^(a|aa)+$": {}}}
    assert "takes too long" in problem(schema, {"a" * 80 + "!": 1})


def test_a_pattern_in_a_subschema_that_names_its_dialect_is_stopped():
    inner = {"$schema": Draft202012Validator.META_SCHEMA["$id"], "pattern": r"^\p{L}$|^(a|aa)+$"}
    assert problem({"properties": {"a": inner}}, {"a": "é"}) is None
    assert "takes too long" in problem({"properties": {"a": inner}}, {"a": "a" * 80 + "!"})


def test_a_constant_may_name_a_schema_of_its_own():
    config = {"$schema": "https://example.com/config.json", "strict": True}
    schema = {"properties": {"config": {"const": config}}}
    assert problem(schema, {"config": config}) is None
    assert problem(schema, {"config": {"strict": True}})


def test_references_that_multiply_are_stopped(monkeypatch):
    monkeypatch.setattr(arguments, "_CHECK_SECONDS", 0.1)
    steps = {f"s{n}": {"allOf": [{"$ref": f"#/$defs/s{n + 1}"}] * 2} for n in range(40)}
    assert "takes too long" in problem({"$ref": "#/$defs/s0", "$defs": steps | {"s40": {}}}, {})


def test_many_objects_are_checked_for_repeats():
    schema, items = {"properties": {"a": {"uniqueItems": True}}}, [{"n": n} for n in range(20_000)]
    assert problem(schema, {"a": items}) is None
    assert "uniqueItems" in problem(schema, {"a": [*items, {"n": 7}]})


def test_unevaluated_properties_follow_references_from_an_embedded_schema():
    base = {
        "$id": "base",
        "unevaluatedProperties": False,
        "allOf": [TO_A, {"$dynamicRef": "#more"}],
        "$defs": {"a": A, "nothing": {"$dynamicAnchor": "more"}},
    }
    parts = {"base": base, "more": B | {"$dynamicAnchor": "more"}}
    schema = {"$id": "https://tools.example/derived", "$ref": "base", "$defs": parts}

    assert problem(schema, {"a": 1, "b1": 2}) is None
    assert "unevaluatedProperties" in problem(schema, {"a": 1, "c": 2})
