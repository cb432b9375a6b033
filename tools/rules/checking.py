"""Check a call's arguments against the rules of its connection.

A rule fails closed. A server may read a missing argument as "all", and ignores one that it does
not know. So the argument must be given, and a tool that does not declare it cannot be called.
"""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable

from tools.models import ArgumentRule, Tool

Kind = ArgumentRule.Kind

# Windows drops a step's trailing dots and spaces, and URL parsers drop control characters.
_MAY_LEAVE = re.compile(r"(?:^|[/\\])\.\.[ .]*(?:$|[/\\;?#])|[\x00-\x1f]")
_MISSING, _AMBIGUOUS = object(), object()


def find_violation(rules: Iterable[ArgumentRule], tool: Tool, arguments: dict[str, Any]) -> str:
    """Return how the arguments break a rule, without quoting them, or "" if they keep all."""
    for rule in (rule for rule in rules if rule.covers(tool.name)):
        if blocks(rule, tool):
            return (
                f"A rule limits {rule.argument}, which {tool} does not take, so it cannot be "
                "called. Ask someone with Manage on its group to change the rule."
            )
        steps = _steps_to(rule.argument, tool) or rule.argument.split(".")
        if not all(_allows(rule, value) for value in _values_at(arguments, steps)):
            remedy = "Give it, spelt exactly so" + (", with no `..`" * (rule.kind == Kind.UNDER))
            remedy = "Call again without it" if rule.kind == Kind.ABSENT else remedy
            return f"A rule limits {tool}: {rule}. {remedy}."
    return ""


def blocks(rule: ArgumentRule, tool: Tool) -> bool:
    """Say whether the rule needs an argument that the tool does not take."""
    needs_argument = rule.covers(tool.name) and rule.kind != Kind.ABSENT
    return needs_argument and not takes(tool, rule.argument)


def takes(tool: Tool, argument: str) -> bool:
    return _steps_to(argument, tool) is not None


def may_leave_folder(path: str) -> bool:
    """Say whether a path has a `..` step, however a server might decode it."""
    return bool(_MAY_LEAVE.search(unicodedata.normalize("NFKC", unquote(unquote(path)))))


def _allows(rule: ArgumentRule, value: Any) -> bool:
    if rule.kind == Kind.ABSENT:
        return value is _MISSING
    if rule.kind == Kind.UNDER:
        return isinstance(value, str) and any(_is_under(value, folder) for folder in rule.values)
    if isinstance(value, int | float):
        return json.dumps(value) in rule.values
    return isinstance(value, str) and value in rule.values


def _is_under(path: str, folder: str) -> bool:
    separator = "\\" if "\\" in folder else "/"
    is_inside = (path + separator).startswith(folder.rstrip(separator) + separator)
    return bool(path) and is_inside and not may_leave_folder(path)


def _values_at(value: Any, steps: list[str]) -> Iterator[Any]:
    """Yield each value at the end of the steps, going through every item of a list."""
    if isinstance(value, list) and value:
        for item in value:
            yield from _values_at(item, steps)
    elif not steps:
        yield value
    elif isinstance(value, dict):
        if any(name != steps[0] and _folded(name) == _folded(steps[0]) for name in value):
            yield _AMBIGUOUS
        yield from _values_at(value.get(steps[0], _MISSING), steps[1:])
    else:
        # A server may parse a string that stands for an object.
        yield _AMBIGUOUS if isinstance(value, str) else _MISSING


def _folded(name: str) -> str:
    """Return a name as lenient servers match it, who take `projectKey` for `project_key`."""
    return re.sub("[-_]", "", name).casefold()


def _steps_to(argument: str, tool: Tool) -> list[str] | None:
    """Split a dotted name as the tool's schema does, or return None if that does not declare it."""
    root = tool.definition.get("inputSchema", {})
    steps: list[str] = []
    schemas, rest = [root], argument
    while rest:
        declared = list(_properties_of(schemas, root))
        if steps and not declared:  # An object that may hold anything.
            return [*steps, *rest.split(".")]
        names = [name for name, _ in declared if f"{rest}.".startswith(f"{name}.")]
        if not names:
            return None
        steps.append(step := max(names, key=len))
        schemas = [schema for name, schema in declared if name == step]
        rest = rest[len(step) + 1 :]
    return steps


def _properties_of(schemas: list[Any], root: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the properties that schemas declare, also through lists, choices and references."""
    waiting, seen = list(schemas), set()
    while waiting:
        if isinstance(schema := waiting.pop(), list):
            waiting += schema
        elif isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            if isinstance(properties := schema.get("properties"), dict):
                yield from properties.items()
            waiting += [schema.get(key) for key in ("items", "allOf", "anyOf", "oneOf")]
            waiting.append(_referred_to(schema.get("$ref"), root))


def _referred_to(reference: object, root: dict[str, Any]) -> Any:
    if not isinstance(reference, str):
        return None
    try:
        return Registry().resolver_with_root(Resource.opaque(root)).lookup(reference).contents
    except (Unresolvable, TypeError, ValueError):
        return None
