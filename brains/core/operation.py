"""An operation is declared once and run by `invoke`, whichever surface asked for it."""

import json
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from django.db import transaction
from django.utils.crypto import salted_hmac
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import to_jsonable_python

from brains import audit
from brains.access import access_task_scope
from brains.core.actors import Actor, Right, Surface
from brains.core.errors import Fault, Forbidden, Invalid, InvalidArguments, StateConflict, TooLarge
from brains.core.rows import update_row
from brains.core.schemas import Input, Output, WriteInput
from brains.core.sql import fetch_prepared
from brains.models import StoredResult
from recollect_client._shared.text import clean_json

InputT = TypeVar("InputT", bound=Input)
OutputT = TypeVar("OutputT", bound=Output)
ModelT = TypeVar("ModelT", bound=BaseModel)

EVERYWHERE = frozenset({Surface.REST, Surface.MCP, Surface.PORTAL})
NOT_MCP = frozenset({Surface.REST, Surface.PORTAL})

# Limits on any JSON from a caller, whatever its schema.
MAX_DEPTH = 100
MAX_VALUES = 500_000
TOO_DEEP = f"The JSON is nested too deeply: the limit is {MAX_DEPTH} levels. Flatten it."

# For the faults that Pydantic words in Python's terms, or without a remedy.
_PLAIN_MESSAGES = {
    "uuid_parsing": "That is not an id. Give the whole id, as a listing shows it",
    "uuid_type": "Give one id, as a string",
    "list_type": "Give a JSON list, even for one item",
    "model_type": "Give a JSON object, with the fields that the schema shows",
    "datetime_from_date_parsing": "Give a date such as 2026-03-02, or 2026-03-02T14:30:00Z",
}

_RESERVE_REQUEST_ID = """
    INSERT INTO brains_storedresult (brain_id, user_id, request_id, fingerprint, created_at)
    VALUES (%(brain)s, %(user)s, %(request_id)s, %(fingerprint)s, statement_timestamp())
    ON CONFLICT ON CONSTRAINT request_id_unique DO NOTHING RETURNING id
"""


@dataclass(frozen=True, kw_only=True)
class Operation(Generic[InputT, OutputT]):
    name: str
    summary: str
    input: type[InputT]
    output: type[OutputT]
    right: Right
    surfaces: Set[Surface]
    handler: Callable[[Actor, InputT], OutputT]
    reads_only: bool = False
    # Calls to other servers go in these hooks, outside the transaction. They also run on a retry.
    # `before_transaction` may return a changed copy of the payload, for the handler.
    before_transaction: Callable[[Actor, InputT], InputT | None] | None = None
    after_commit: Callable[[Actor, InputT, OutputT], OutputT] | None = None
    acts_outside: bool = False
    # Off for a handler that opens its own transaction, after it has waited for another server.
    atomic: bool = True


def invoke(operation: Operation[InputT, OutputT], actor: Actor, arguments: Any) -> OutputT:
    """Check the actor's right, validate the arguments and run the operation."""
    if actor.surface not in operation.surfaces:
        raise Forbidden(f"{operation.name} is not offered over {actor.surface}.")
    actor.require(operation.right)
    payload = parse(operation.input, arguments, actor)
    if payload.task:
        actor = replace(actor, task_scope=access_task_scope(actor, payload.task))
    try:
        if operation.before_transaction:
            payload = operation.before_transaction(actor, payload) or payload
        result = _handle(operation, actor, payload)
    except Forbidden as refusal:
        # Audited here, because the handler's own writes have been rolled back.
        if refusal.audited_on:
            audit.record(actor, f"{operation.name}.refused", refusal.audited_on)
        raise
    return operation.after_commit(actor, payload, result) if operation.after_commit else result


def _handle(operation: Operation[InputT, OutputT], actor: Actor, payload: InputT) -> OutputT:
    if operation.reads_only or not operation.atomic:
        return operation.handler(actor, payload)
    if isinstance(payload, WriteInput) and payload.request_id:
        return _handle_once(operation, actor, payload, payload.request_id)
    with transaction.atomic():
        return operation.handler(actor, payload)


def _handle_once(
    operation: Operation[InputT, OutputT], actor: Actor, payload: InputT, request_id: str
) -> OutputT:
    """Run the handler and store its result, or return the result of an earlier attempt."""
    request = json.dumps(payload.model_dump(exclude_defaults=True), sort_keys=True, default=_encode)
    # Keyed, since it outlasts an erasure and a short text can be guessed.
    fingerprint = salted_hmac(operation.name, request, algorithm="sha256").hexdigest()
    key = {"brain": actor.brain.pk, "user": actor.user.pk, "request_id": request_id}
    with transaction.atomic():
        # A concurrent retry waits here, on the unique index, until the first attempt commits.
        if rows := fetch_prepared(_RESERVE_REQUEST_ID, key | {"fingerprint": fingerprint}):
            result = operation.handler(actor, payload)
            update_row(StoredResult(pk=rows[0][0], result=result.model_dump(mode="json")), "result")
            return result
        stored = StoredResult.objects.get(**key)
    if stored.result is None:
        raise StateConflict(
            "This request was carried out, and what it stored has since been erased."
        )
    if stored.fingerprint != fingerprint:
        raise StateConflict("This request_id was used for a different request. Choose a new one.")
    return operation.output.model_validate(stored.result)


def _encode(value: object) -> Any:
    """Convert a value for JSON, with secrets in full: Pydantic would mask them all alike."""
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)


def parse(model: type[ModelT], arguments: Any, actor: Actor | None = None) -> ModelT:
    """Validate the arguments. Validators get the actor as their context, to resolve short ids."""
    if not isinstance(arguments, Mapping):
        raise Invalid("The arguments must be a JSON object.")
    arguments = dict(arguments)
    check_json_size(arguments)
    try:
        return model.model_validate(clean_json(arguments), context=actor)
    except ValidationError as error:
        raise InvalidArguments(*_faults(model, error)) from None


def _faults(model: type[BaseModel], error: ValidationError) -> Iterator[Fault]:
    """Name each fault without echoing its value, which may be a secret."""
    for fault in error.errors()[:5]:
        place = ".".join(str(part)[:60] for part in fault["loc"])
        message = _PLAIN_MESSAGES.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        field = model.model_fields.get(place)
        if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
            message = f"No such argument. Choose from {', '.join(model.model_fields)}"
        elif fault["type"] == "missing" and field:
            message = " ".join(filter(None, [f"{message}.", field.description])).rstrip(".")
        elif field and not field.is_required() and fault["input"] in (None, ""):
            message = f"{message.rstrip('.')}. If you have no value, leave the argument out"
        yield Fault(place, message, fault["type"])


def check_json_size(value: object) -> None:
    """Refuse JSON that is too deep or too large. Call it before any code that recurses."""
    level, count = [value], 0
    for _ in range(MAX_DEPTH + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        count += sum(map(len, containers))
        if count > MAX_VALUES:
            raise TooLarge(f"The JSON holds more than {MAX_VALUES:,} values. Send it in parts.")
        level = [
            v for each in containers for v in (each.values() if isinstance(each, dict) else each)
        ]
    raise Invalid(TOO_DEEP)
