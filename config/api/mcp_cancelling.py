"""Cancel a tool call when its host cancels the MCP request that waits for it.

The endpoint keeps no sessions, and the cancellation may reach another process. So a call's row
holds the key of its request. Up to 2025-11-25 a host cancels with a notification that names the
request's id. From 2026-07-28 on it hangs up.
"""

import threading
from typing import Any
from uuid import uuid4

from django.db import connection
from django.http import HttpRequest

from brains.core.actors import Actor, Right
from brains.core.operation import invoke
from recollect_client._shared.upstream.model import fingerprint
from tools.calls.operations import CANCEL
from tools.calls.services import find_awaited_call

_HANGS_UP_SINCE = "2026-07-28"


def cancels_by_hanging_up(request: HttpRequest) -> bool:
    return request.headers.get("MCP-Protocol-Version", "") >= _HANGS_UP_SINCE


def key_of(request: HttpRequest, actor: Actor, request_id: Any) -> str:
    """Return a key for a JSON-RPC id, which is unique only within one host's session."""
    assert actor.token is not None
    if cancels_by_hanging_up(request):
        return uuid4().hex
    # A short-lived token may be renewed while the request waits.
    lasting = actor.token.parent_id or actor.token.pk
    return fingerprint([str(lasting), request.headers.get("User-Agent"), request_id])


def cancel_awaited_call(actor: Actor, key: str) -> None:
    if actor.can(Right.USE_TOOLS) and (call_id := find_awaited_call(actor, key)):
        invoke(CANCEL, actor, {"id": call_id})


def cancel_after_hanging_up(actor: Actor, key: str) -> None:
    """Cancel in a thread of its own, since the request's thread still waits for the call."""

    def cancel() -> None:
        try:
            cancel_awaited_call(actor, key)
        finally:
            connection.close()

    threading.Thread(target=cancel, name="cancel", daemon=True).start()
