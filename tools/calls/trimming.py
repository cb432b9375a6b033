"""Cut from tools' schemas and results what a model would read twice, or has no use for."""

import json
import re
from contextlib import suppress
from typing import Any

from recollect_client._shared.upstream.model import Json, blocks_of, payload_of

REPEATED = "[as in the content]"
# A shorter string may be within a text by chance, and costs little.
_LONG_STRING = 200

_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf")
_DEFINITIONS = ("$defs", "definitions")
_REFERENCE = re.compile(r'"\$(?:ref|dynamicRef)": "([^"]*)"')
_TO_DEFINITION = re.compile(r"#/(?:\$defs|definitions)/([^/]+)")


def trim_schema(schema: Json) -> Json:
    """Return a JSON Schema without its dialect, its needless titles and its unused definitions."""
    trimmed: Json = _without_labels(schema)
    for keyword in _DEFINITIONS:
        if isinstance(trimmed.get(keyword), dict):
            definitions = trimmed.pop(keyword)
            if used := _used(definitions, json.dumps(trimmed)):
                trimmed[keyword] = used
    return trimmed


def _without_labels(schema: Any, name: str = "") -> Any:
    if isinstance(schema, list):
        return [_without_labels(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kept = {key: value for key, value in schema.items() if key not in ("$schema", "$comment")}
    # Pydantic makes each title from the property's name.
    if str(kept.get("title")).lower() == name.replace("_", " ").lower():
        kept.pop("title", None)
    for key, value in kept.items():
        if key in _SUBSCHEMAS:
            kept[key] = _without_labels(value)
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            kept[key] = {inner: _without_labels(part, inner) for inner, part in value.items()}
    return kept


def _used(definitions: Json, text: str) -> Json:
    """Return the definitions that a schema's text refers to, directly or through others."""
    used: Json = {}
    waiting = [text]
    while waiting:
        for reference in _REFERENCE.findall(waiting.pop()):
            pointer = _TO_DEFINITION.match(reference)
            if not (pointer and pointer[1] in definitions):
                return definitions  # It may lead to any of them.
            if pointer[1] not in used:
                used[pointer[1]] = definitions[pointer[1]]
                waiting.append(json.dumps(definitions[pointer[1]]))
    return used


def unrepeated_structure(result: Json) -> Any:
    """Return a result's structured content without what its blocks hold, or None if that is all.

    Servers repeat their text there whole, parsed, or wrapped as in `{"result": …}`.
    """
    if (structured := result.get("structuredContent")) is None:
        return None
    blocks = blocks_of(result)
    payloads = [payload for block in blocks if (payload := payload_of(block))]
    said = set(map(_canonical, [*blocks, *payloads]))
    for payload in payloads:
        with suppress(ValueError, RecursionError):
            said.add(_canonical(json.loads(payload)))
    rest = _without(structured, said, "\n".join(payloads))
    if isinstance(structured, dict) and len(structured) == 1:
        [(name, wrapped)] = structured.items()
        if rest == {name: REPEATED} or _canonical(wrapped) in said:
            return None
    return None if rest == REPEATED else rest


def _without(value: Any, said: set[str], text: str) -> Any:
    if not isinstance(value, str | list | dict) or not value:
        return value
    if _canonical(value) in said:
        return REPEATED
    if isinstance(value, str):
        return REPEATED if len(value) >= _LONG_STRING and value in text else value
    if isinstance(value, dict):
        return {name: _without(item, said, text) for name, item in value.items()}
    items = [_without(item, said, text) for item in value]
    return REPEATED if all(item == REPEATED for item in items) else items


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
