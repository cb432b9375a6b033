import json
from typing import Any

from django.db.models import Q

from brains.actors import Actor
from brains.erasure import Erasure, blot_out, without
from tools.calls import lifecycle
from tools.models import Call, State, Tool


def erase_from_tools(actor: Actor, erasure: Erasure) -> None:
    """It runs first, while a call still points to the outcome that is being erased."""
    calls = erasure.brain.calls.all()
    erasure.counts["calls"] += calls.filter(source__in=erasure.ids).update(arguments="", result="")
    if not (literal := erasure.text):
        return
    word = json.dumps(max(literal.split(), key=len), ensure_ascii=False)[1:-1]
    holds_it = Q(arguments__icontains=word) | Q(result__icontains=word) | Q(message__icontains=word)
    for call in calls.filter(holds_it).select_for_update(no_key=True):
        held = (call.arguments, call.result, call.message)
        if all(_text_without(text, literal) == text for text in held):
            continue
        if call.state in Call.UNSENT:
            lifecycle.end(call, State.CANCELLED, "Text in its arguments was erased.")
        call.arguments, call.result = (
            _text_without(t, literal) for t in (call.arguments, call.result)
        )
        call.message = without(call.message, literal)
        call.save(update_fields=["arguments", "result", "message"])
        erasure.counts["calls"] += 1
    connections = erasure.brain.connections.all()
    erasure.counts["labels"] += len(blot_out(connections, literal, "url", "problem"))
    for connection in connections.filter(command__icontains=word):
        connection.command = _json_without(connection.command, literal)
        connection.save(update_fields=["command"])
    # Its server lists such a tool again, as a new one, unless the text is gone there too.
    for tool in Tool.objects.filter(connection__in=connections):
        definitions = [tool.definition, tool.approved_definition]
        if _json_without(definitions, literal) != definitions:
            tool.delete()


def _text_without(text: str, literal: str) -> str:
    try:
        return json.dumps(_json_without(json.loads(text), literal), ensure_ascii=False)
    except ValueError:
        return without(text, literal)


def _json_without(value: Any, literal: str) -> Any:
    if isinstance(value, dict):
        return {without(key, literal): _json_without(item, literal) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_without(item, literal) for item in value]
    blotted = without(str(value), literal)
    return value if blotted == str(value) else blotted
