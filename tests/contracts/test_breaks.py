"""The checker itself: each kind of break, and the changes that are harmless."""

import json
from functools import reduce
from operator import getitem

import pytest

from tests.contracts import files
from tests.contracts.schemas import Comparison

TEXT, WHOLE, NUMBER, NULL = ({"type": kind} for kind in ("string", "integer", "number", "null"))
GONE = object()


def record(required=(), **fields):
    return {"type": "object", "properties": fields, "required": list(required)}


def either(*options):
    return {"anyOf": list(options)}


def one_of(*values):
    return TEXT | {"enum": list(values)}


def mapping(values):
    return {"type": "object", "additionalProperties": values}


def buried(schema, name):
    """Behind a reference, an alternative and an array, in a schema that holds itself."""
    rows = either({"type": "array", "items": {"$ref": f"#/$defs/{name}"}}, NULL)
    return record(rows=rows) | {"$defs": {name: record(value=schema, rows=rows)}}


# old, new, what it breaks as an input, and as an output
CHANGES = [
    (TEXT, TEXT | {"description": "Words."}, None, None),
    (record(a=TEXT), record(a=TEXT, b=TEXT), None, None),
    (record(a=TEXT), record(), "a: removed", "a: removed"),
    (record(), record("a", a=TEXT), "a: now required", None),
    (record("a", a=TEXT), record(a=TEXT), None, "a: now optional"),
    (TEXT, WHOLE, "no longer takes string", "may now be integer"),
    (TEXT, either(TEXT, NULL), None, "may now be null"),
    (TEXT, {"type": ["string", "null"]}, None, "may now be null"),
    (either(TEXT, NULL), TEXT, "no longer takes null", None),
    (either(TEXT, NULL), either(NULL, TEXT), None, None),
    (WHOLE, NUMBER, None, "may now be number"),
    (NUMBER, WHOLE, "no longer takes number", None),
    (TEXT, {}, None, "may now be anything"),
    (one_of("a", "b"), one_of("a"), "no longer takes 'b'", None),
    (one_of("a"), one_of("b", "a"), None, None),
    (TEXT, one_of("a"), "no longer takes 'every value'", None),
    (TEXT | {"const": "a"}, one_of("a", "b"), None, None),
    (TEXT | {"maxLength": 9}, TEXT | {"maxLength": 8}, "maxLength fell", None),
    (TEXT | {"maxLength": 8}, TEXT | {"maxLength": 9}, None, None),
    ({"type": "array"}, {"type": "array", "maxItems": 5}, "maxItems fell", None),
    (WHOLE | {"minimum": 0}, WHOLE | {"minimum": 1}, "minimum rose", None),
    (TEXT, TEXT | {"pattern": "^a"}, "pattern changed", None),
    (TEXT | {"format": "uuid"}, TEXT, None, "format changed"),
    (WHOLE, WHOLE | {"multipleOf": 2}, "multipleOf changed", None),
    (WHOLE | {"default": 10}, WHOLE | {"default": 5}, "default changed", None),
    (record(), record() | {"additionalProperties": False}, "no longer takes anything", None),
    (mapping(TEXT), mapping(WHOLE), "no longer takes string", "may now be integer"),
]


@pytest.mark.parametrize(("old", "new", "as_input", "as_output"), CHANGES)
def test_a_change_of_a_schema(old, new, as_input, as_output):
    for was, now in ((old, new), (buried(old, "Row"), buried(new, "Renamed"))):
        for is_input, expected in ((True, as_input), (False, as_output)):
            found = Comparison(was, now, is_input=is_input).breaks(was, now, "x")
            assert [expected in line for line in found] == [True] if expected else not found, found


@pytest.fixture(scope="module")
def texts():
    return {name: files.as_text(contract) for name, contract in files.current().items()}


@pytest.fixture
def folder(tmp_path, texts):
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def changed(text, path, value):
    contract = json.loads(text)
    holder = reduce(getitem, path[:-1], contract)
    if value is GONE:
        del holder[path[-1]]
    else:
        holder[path[-1]] = value
    return contract


RECALL, SCHEMAS = ("paths", "/api/brains/{slug}/memory/recall"), ("components", "schemas")
FLAG = {"required": False, "values": "0"}


@pytest.mark.parametrize(
    ("name", "path", "value", "expected"),
    [
        ("openapi.json", RECALL, GONE, "POST /api/brains/{slug}/memory/recall: removed"),
        ("openapi.json", (*RECALL, "get"), GONE, "GET /api/brains/{slug}/memory/recall: removed"),
        ("openapi.json", (*RECALL, "get", "parameters", 0), GONE, "query.task: removed"),
        ("openapi.json", (*RECALL, "get", "parameters", 0, "required"), True, "now required"),
        ("openapi.json", (*RECALL, "post", "operationId"), "find", "operationId changed"),
        ("openapi.json", (*RECALL, "post", "responses", "200"), GONE, "200: may now be anything"),
        ("openapi.json", ("paths", "/api/pairing/poll", "post", "security"), GONE, "credential"),
        ("openapi.json", (*SCHEMAS, "RecallInput", "properties", "as_of"), GONE, "input.as_of"),
        ("openapi.json", (*SCHEMAS, "ErrorDetail", "properties", "code"), WHOLE, "4XX.error.code"),
        ("mcp-tools.json", ("tools", 0), GONE, "workspace.list: removed"),
        ("mcp-tools.json", ("tools", 0, "inputSchema", "required"), ["task"], "now required"),
        ("mcp-tools.json", ("tools", 0, "outputSchema", "required"), [], "now optional"),
        ("mcp-tools.json", ("tools", 0, "annotations", "readOnlyHint"), False, "only reads"),
        ("commands.json", ("recollect manage issue_token",), GONE, "issue_token: removed"),
        ("commands.json", ("recollect up", "--detach"), GONE, "--detach: removed"),
        ("commands.json", ("recollect up", "--detach", "values"), "1", "number of values"),
        ("commands.json", ("recollect up", "--new"), FLAG | {"required": True}, "now required"),
        ("commands.json", ("recollect list", "--kind", "choices"), ["fix"], "fewer choices"),
    ],
)
def test_a_break_is_named_and_never_written(folder, texts, name, path, value, expected):
    with pytest.raises(SystemExit) as refusal:
        files.rewrite(folder, {name: changed(texts[name], path, value)})

    assert expected in str(refusal.value)
    assert (folder / name).read_text() == texts[name]


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("openapi.json", (*SCHEMAS, "RecallInput", "properties", "new"), TEXT),
        ("openapi.json", ("paths", "/api/new"), {"post": {}}),
        ("mcp-tools.json", ("tools", 0, "description"), "Other words."),
        ("commands.json", ("recollect up", "--new"), FLAG),
    ],
)
def test_a_harmless_change_is_written(folder, texts, name, path, value):
    contract = changed(texts[name], path, value)
    files.rewrite(folder, {name: contract})
    assert json.loads((folder / name).read_text()) == contract
