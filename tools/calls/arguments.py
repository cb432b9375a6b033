"""A call's arguments against its tool's schema, which an outsider wrote."""

import json
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, exceptions, protocols, validators
from referencing import Registry

from brains.errors import Invalid
from tools.models import Tool

_MATCH_SECONDS = 0.25
_CHECK_SECONDS = 2
_Faults = Iterator[ValidationError]

# In the thread's own time, so that a busy machine refuses nothing.
_deadline: ContextVar[float] = ContextVar("deadline")


def check_arguments(tool: Tool, arguments: dict[str, Any]) -> None:
    _deadline.set(time.thread_time() + _CHECK_SECONDS)
    try:
        validator = _validator(json.dumps(tool.definition.get("inputSchema", {})))
        fault = exceptions.best_match(validator.iter_errors(arguments))
    except TimeoutError:
        raise Invalid(
            f"The schema of {tool} takes too long on these arguments. Send fewer or shorter ones."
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
    keywords: dict[str, Any] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "uniqueItems": _unique_items,
    }
    keywords = {
        name: _in_time(keywords.get(name, stock)) for name, stock in kind.VALIDATORS.items()
    }
    # With an empty registry, no `$ref` is ever fetched.
    validator: protocols.Validator = validators.extend(kind, keywords)(schema, registry=Registry())  # type: ignore[no-untyped-call]
    return validator


def _check_time() -> None:
    if time.thread_time() > _deadline.get():
        raise TimeoutError


def _in_time(keyword: Any) -> Any:
    def check(*arguments: Any) -> Any:
        _check_time()
        return keyword(*arguments)

    return check


def _matches(pattern: str, text: str) -> bool:
    """Unlike `re`, it reads `\\p{L}` and `(?<name>…)`, and can be stopped when it backtracks."""
    _check_time()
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


def _unique_items(validator: Any, is_required: bool, instance: Any, schema: Any) -> _Faults:
    """The stock keyword compares each object with every other."""
    if is_required and isinstance(instance, list):
        distinct = {json.dumps(item, sort_keys=True) for item in instance}
        if len(distinct) < len(instance):
            yield ValidationError("It repeats an item")


def _unevaluated_properties(validator: Any, rule: Any, instance: Any, schema: Any) -> _Faults:
    """The stock keyword matches patterns with `re`, which cannot be stopped."""
    if isinstance(instance, dict):
        others = {key: value for key, value in schema.items() if key != "unevaluatedProperties"}
        evaluated = set(_evaluated(validator, instance, others))
        for name in (name for name in instance if name not in evaluated):
            if not _fits(validator, instance[name], rule):
                yield ValidationError("It is not expected", path=[name])


def _evaluated(validator: Any, instance: dict[str, Any], schema: Any) -> Iterator[str]:
    """The names that `schema` speaks of, itself or through its parts that apply."""
    _check_time()
    if not isinstance(schema, dict):
        return
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        yield from instance
        return
    yield from schema.get("properties", ())
    for pattern in schema.get("patternProperties", ()):
        yield from (name for name in instance if _matches(pattern, name))
    for reference in (schema[key] for key in ("$ref", "$dynamicRef") if key in schema):
        # jsonschema has no public way for a keyword to follow a reference.
        found = validator._resolver.lookup(reference)
        inner = validator.evolve(schema=found.contents, _resolver=found.resolver)
        yield from _evaluated(inner, instance, found.contents)
    options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    parts = [*schema.get("allOf", ()), *(p for p in options if _fits(validator, instance, p))]
    parts += [part for name, part in schema.get("dependentSchemas", {}).items() if name in instance]
    if "if" in schema:
        holds = _fits(validator, instance, schema["if"])
        parts += [schema["if"], schema.get("then")] if holds else [schema.get("else")]
    for part in parts:
        yield from _evaluated(validator, instance, part)


def _fits(validator: Any, instance: Any, schema: Any) -> bool:
    return next(validator.descend(instance, schema), None) is None
