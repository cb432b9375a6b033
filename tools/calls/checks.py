"""Whether a call may run. Asked when it is requested, and again just before it is sent.

A call's arguments against its tool's schema, which an outsider wrote.
"""

import json
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import regex
from django.contrib.auth.models import User
from django.utils.crypto import salted_hmac
from jsonschema import Draft202012Validator, ValidationError, exceptions, protocols, validators
from referencing import Registry

from brains.access import role_in
from brains.core.errors import DomainError, Forbidden, Invalid, NotFound
from brains.core.prepared import Prepared, one
from tools.access import Rights, lacking
from tools.models import Call, Connection, Tool, ToolRight

_TOOL = Prepared(
    Tool.objects.filter(connection=one("connection", "uuid"), name=one("name", "text"))
)
_WITHHELD = {
    Tool.Status.NEW: "has not been approved. Ask someone with Manage on its group",
    Tool.Status.CHANGED: "has changed, and is withheld until someone with Manage approves that",
    Tool.Status.GONE: "is no longer offered by its server. mcp.discover shows those that are",
}

_MATCH_SECONDS = 0.25
_CHECK_SECONDS = 2
_Faults = Iterator[ValidationError]

# In the thread's own time, so that a busy machine refuses nothing.
_deadline: ContextVar[float] = ContextVar("deadline")


def check(
    user: User, connection: Connection, name: str, arguments: dict[str, Any], environment: str
) -> Tool:
    group = connection.group
    if not Rights(user, connection.brain).has(ToolRight.USE, group.pk):
        raise Forbidden(lacking(ToolRight.USE, group), audited_on=connection)
    if group.environment not in ("", environment):
        raise Forbidden(
            f"The tools of {group} run only in the environment {group.environment}. Name it as "
            "`environment`, or in the task's scope.",
            audited_on=connection,
        )
    if not (tool := find_tool(connection, name)):
        raise NotFound(f"{connection} has no tool '{name}'. mcp.discover shows its tools.")
    if tool.status != Tool.Status.APPROVED:
        raise Forbidden(f"The tool {name} {_WITHHELD[tool.status]}.", audited_on=connection)
    check_arguments(tool, arguments)
    return tool


def find_tool(connection: Connection, name: str) -> Tool | None:
    return _TOOL.first(connection=connection.pk, name=name)


def objection_to(call: Call, *, listed_digest: str | None = None) -> str:
    """Why a call that was accepted may not run after all, or "" if it may."""
    if call.connection is None:
        return "Its connection has been removed."
    if call.token is None or call.token.revoked_at or role_in(call.user, call.brain) is None:
        return "Its caller's token or role has been revoked."
    if call.runner_id is None and call.connection.runs_on != Connection.SERVICE:
        return "Its runner has been removed."
    call.connection.brain = call.brain
    try:
        tool = check(
            call.user, call.connection, call.tool, json.loads(call.arguments), call.environment
        )
    except DomainError as error:
        return error.message
    if seal_of(call.connection, tool, call.arguments) != call.seal:
        return "The connection or the tool has changed since it was requested. Call it again."
    if listed_digest not in (None, tool.approved_digest):
        return "The server there does not offer this tool as it was approved. Check its version."
    return ""


def seal_of(connection: Connection, tool: Tool, arguments: str) -> str:
    """What a call, and any approval of it, is bound to. Keyed, since arguments can be guessed."""
    bound = json.dumps(
        [str(connection.pk), connection.version, tool.digest, tool.approval, arguments]
    )
    return salted_hmac("recollect.call", bound, algorithm="sha256").hexdigest()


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
