"""A call's arguments against its tool's schema, which an outsider wrote."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, exceptions, protocols, validators
from referencing import Registry

from brains.errors import Invalid
from tools.models import Tool

_MATCH_SECONDS = 0.25
_Faults = Iterator[ValidationError]


def check_arguments(tool: Tool, arguments: dict[str, Any]) -> None:
    try:
        validator = _validator(json.dumps(tool.definition.get("inputSchema", {})))
        fault = exceptions.best_match(validator.iter_errors(arguments))
    except TimeoutError:
        raise Invalid(
            f"A pattern in the schema of {tool} takes too long on these arguments."
        ) from None
    except Exception:  # An upstream's schema can be broken in any way.
        raise Invalid(
            f"The schema of {tool} is not valid, so no call of it can be checked."
        ) from None
    if fault:
        place = ".".join(["arguments", *map(str, fault.absolute_path)])
        # Most messages quote the value, which may be a secret.
        names_only = fault.validator in ("required", "additionalProperties")
        rule = (
            fault.message
            if names_only
            else f"It fails {fault.validator}: {json.dumps(fault.validator_value)}"
        )
        raise Invalid(f"{place[:200]}: {rule[:300]}. mcp.discover shows the tool's schema.")


@lru_cache(maxsize=256)
def _validator(source: str) -> protocols.Validator:
    schema = json.loads(source)
    kind = validators.validator_for(schema, default=Draft202012Validator)
    # A `$ref` to the root would otherwise switch back to the stock validator.
    schema.pop("$schema", None)
    keywords = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
    }
    # With an empty registry, no `$ref` is ever fetched.
    validator: protocols.Validator = validators.extend(kind, keywords)(schema, registry=Registry())  # type: ignore[no-untyped-call]
    return validator


def _matches(pattern: str, text: str) -> bool:
    """Unlike `re`, it reads `\\p{L}` and `(?<name>…)`, and can be stopped when it backtracks."""
    return bool(regex.search(pattern, text, timeout=_MATCH_SECONDS, concurrent=True))


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> _Faults:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError("It does not match")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> _Faults:
    for name in instance if isinstance(instance, dict) else ():
        for pattern in (pattern for pattern in patterns if _matches(pattern, name)):
            yield from validator.descend(instance[name], patterns[pattern], path=name)


def _additional_properties(validator: Any, rule: Any, instance: Any, schema: Any) -> _Faults:
    if isinstance(instance, dict):
        patterns = schema.get("patternProperties", ())
        matched = [name for name in instance if any(_matches(each, name) for each in patterns)]
        known = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
        stock: Any = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from stock(validator, rule, instance, known)
