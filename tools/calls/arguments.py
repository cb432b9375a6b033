"""Validate a call's arguments against its tool's JSON Schema.

An outside server wrote the schema, so it may be broken, or built to take forever. Validation
therefore has a deadline, and the stock keywords that cannot be interrupted are replaced.
"""

import json
import time
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, exceptions, protocols, validators
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing.jsonschema import DRAFT202012

from brains.core.errors import Invalid
from tools.models import Tool

_MATCH_SECONDS = 0.25
_CHECK_SECONDS = 2
_Errors = Iterator[ValidationError]

# In the thread's processor time, so that a busy machine refuses nothing.
_deadline: ContextVar[float] = ContextVar("deadline")


def check_arguments(tool: Tool, arguments: dict[str, Any]) -> None:
    """Raise `Invalid` if the arguments do not fit the tool's schema, without quoting them."""
    _deadline.set(time.thread_time() + _CHECK_SECONDS)
    try:
        validator = _validator(json.dumps(tool.definition.get("inputSchema", {})))
        error = exceptions.best_match(validator.iter_errors(arguments))
    except TimeoutError:
        raise Invalid(
            f"The schema of {tool} takes too long on these arguments. Send fewer or shorter ones."
        ) from None
    except Exception:  # An upstream's schema can be broken in any way.
        raise Invalid(
            f"The schema of {tool} is not valid, so no call of it can be checked."
        ) from None
    if error:
        place = ".".join(["arguments", *map(str, error.absolute_path)])
        rule = f"It fails {error.validator}: {json.dumps(error.validator_value)}"
        # The other keywords' messages quote the value, which may be a secret.
        if error.validator in ("required", "additionalProperties"):
            rule = error.message
        raise Invalid(f"{place[:200]}: {rule[:300]}. mcp.discover shows the tool's schema.")


@lru_cache(maxsize=256)
def _validator(source: str) -> protocols.Validator:
    kind = validators.validator_for(json.loads(source), default=Draft202012Validator)
    schema = json.loads(source, object_hook=_without_dialect)
    own: dict[str, Any] = {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": partial(_unevaluated_properties, _References(schema)),
        "uniqueItems": _unique_items,
    }
    keywords = {name: _timed(own.get(name, stock)) for name, stock in kind.VALIDATORS.items()}
    # This registry holds only the metaschemas, and never fetches a `$ref`.
    return validators.extend(kind, keywords)(schema, registry=REGISTRY)  # type: ignore[no-untyped-call,no-any-return]


def _without_dialect(part: dict[str, Any]) -> dict[str, Any]:
    """Drop a `$schema` at which jsonschema would switch to a stock validator, with no deadline."""
    if isinstance(part.get("$schema"), str) and validators.validator_for(part, default=None):  # type: ignore[arg-type]
        del part["$schema"]
    return part


def _check_deadline() -> None:
    if time.thread_time() > _deadline.get():
        raise TimeoutError


def _timed(keyword: Any) -> Any:
    def check(*arguments: Any) -> Any:
        _check_deadline()
        return keyword(*arguments)

    return check


def _matches(pattern: str, text: str) -> bool:
    """Search with `regex`, which unlike `re` reads `\\p{L}` and `(?<name>…)`, and can time out."""
    _check_deadline()
    return bool(regex.search(pattern, text, timeout=_MATCH_SECONDS, concurrent=True))


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> _Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError("It does not match")


def _pattern_properties(validator: Any, patterns: Any, instance: Any, schema: Any) -> _Errors:
    for name in instance if isinstance(instance, dict) else ():
        for pattern in patterns:
            if _matches(pattern, name):
                yield from validator.descend(instance[name], patterns[pattern], path=name)


def _additional_properties(validator: Any, rule: Any, instance: Any, schema: Any) -> _Errors:
    if isinstance(instance, dict):
        patterns = schema.get("patternProperties", ())
        matched = [name for name in instance if any(_matches(each, name) for each in patterns)]
        known = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
        stock: Any = Draft202012Validator.VALIDATORS["additionalProperties"]
        yield from stock(validator, rule, instance, known)


def _unique_items(validator: Any, is_required: bool, instance: Any, schema: Any) -> _Errors:
    """Find repeats with a set. The stock keyword compares each object with every other."""
    if is_required and isinstance(instance, list):
        distinct = {json.dumps(item, sort_keys=True) for item in instance}
        if len(distinct) < len(instance):
            yield ValidationError("It repeats an item")


class _References:
    """Resolves a schema's references, since jsonschema does not hand its resolver to keywords."""

    def __init__(self, root: dict[str, Any]) -> None:
        self._at_root = REGISTRY.resolver_with_root(DRAFT202012.create_resource(root))
        # For each subschema's `id()`, the `$id`s that lead to it from the root.
        self._routes: dict[int, list[str]] = {id(root): []}
        self._add_routes(root.values(), [])

    def resolver_in(self, subschema: dict[str, Any]) -> Any:
        resolver = self._at_root
        for uri in self._routes[id(subschema)]:
            resolver = resolver.lookup(uri).resolver
        return resolver

    def _add_routes(self, values: Iterable[Any], route: list[str]) -> None:
        for value in values:
            if isinstance(value, list):
                self._add_routes(value, route)
            elif isinstance(value, dict):
                uri = value.get("$id")
                self._routes[id(value)] = [*route, uri] if isinstance(uri, str) else route
                self._add_routes(value.values(), self._routes[id(value)])


def _unevaluated_properties(
    references: _References, validator: Any, rule: Any, instance: Any, schema: Any
) -> _Errors:
    """Apply `rule` to the properties that nothing else covers. The stock keyword uses `re`."""
    if isinstance(instance, dict):
        others = {key: value for key, value in schema.items() if key != "unevaluatedProperties"}
        evaluated = set(_evaluated(validator, references.resolver_in(schema), instance, others))
        for name, value in instance.items():
            if name not in evaluated and any(validator.descend(value, rule)):
                yield ValidationError("It is not expected", path=[name])


def _evaluated(validator: Any, resolver: Any, instance: Any, schema: Any) -> Iterator[str]:
    """Yield the property names that `schema` covers, itself or through subschemas that apply."""

    def fits(part: Any) -> bool:
        inner = resolver.in_subresource(DRAFT202012.create_resource(part))
        return not any(validator.descend(instance, part, resolver=inner))

    _check_deadline()
    if not isinstance(schema, dict):
        return
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        yield from instance
        return
    yield from schema.get("properties", ())
    for pattern in schema.get("patternProperties", ()):
        yield from (name for name in instance if _matches(pattern, name))
    for found in (resolver.lookup(schema[key]) for key in ("$ref", "$dynamicRef") if key in schema):
        yield from _evaluated(validator, found.resolver, instance, found.contents)
    options = [*schema.get("anyOf", ()), *schema.get("oneOf", ())]
    parts = [*schema.get("allOf", ()), *filter(fits, options)]
    parts += [part for name, part in schema.get("dependentSchemas", {}).items() if name in instance]
    if "if" in schema:
        parts += [schema["if"], schema.get("then")] if fits(schema["if"]) else [schema.get("else")]
    for part in parts:
        yield from _evaluated(validator, resolver, instance, part)
