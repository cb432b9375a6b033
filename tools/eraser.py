"""Erasure in this app's tables."""

import json

from brains.core.actors import Actor
from brains.erasure import redaction
from brains.erasure.redaction import redact_name, redact_rows
from brains.erasure.services import Erasure
from brains.erasure.tables import tables
from tools.calls import lifecycle
from tools.connections.accounts import end_accounts
from tools.connections.credentials import drop_secrets
from tools.models import Call, Connection, State


def erase_from_tools(actor: Actor, erasure: Erasure) -> None:
    """Remove erased sources and text from calls, connections, groups and runners.

    This eraser runs first, while a call still points to the source that is being erased.
    """
    brain, calls = erasure.brain, erasure.brain.calls.all()
    erasure.counts["calls"] += calls.filter(source__in=erasure.ids).update(arguments="", result="")
    if not (literal := erasure.text):
        return
    for call in list(redaction.rows_containing(calls.select_for_update(no_key=True), literal)):
        if call.state in Call.UNSENT:
            lifecycle.end(call, State.CANCELLED, "Text in its arguments was erased.")
    redact_rows(calls, literal, "arguments", "result", rewrite=_json_without)
    redact_rows(calls, literal, "tool", "environment", "message", "runner_name", "progress")
    redact_rows(calls, literal, "connection_name", rewrite=redact_name)

    connections = brain.connections.all()
    for rows in (brain.tool_groups.all(), brain.runners.all(), connections):
        redact_rows(rows, literal, "name", rewrite=redact_name)
    on_runners = connections.exclude(runs_on__in=[Connection.SERVICE, Connection.DEVICE])
    redact_rows(on_runners, literal, "runs_on", rewrite=redact_name)
    # Erasing part of an address moves the connection, and the new one must get no old secret.
    for connection in list(redaction.rows_containing(connections, literal, "url")):
        end_accounts(actor.user, connection.accounts.all())
        drop_secrets(connection)
        connection.version += 1
        connection.save()
    other_columns = set(tables()[Connection].erased.split()) - {"name", "runs_on"}
    redact_rows(connections, literal, *other_columns)


def _json_without(text: str, literal: str) -> str:
    try:
        return json.dumps(redaction.redact_value(json.loads(text), literal), ensure_ascii=False)
    except ValueError:
        return redaction.redact_text(text, literal)
