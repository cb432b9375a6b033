"""Follow a call of one of the team's tools, to pass on its progress and the host's cancellation.

The server answers each request once, with no stream. So the bridge waits in short turns.
"""

import json
import threading
import time
from collections.abc import Callable
from typing import Any

from recollect_client._hosts.payloads import fields_of
from recollect_client._shared.errors import RecollectError

Message = dict[str, Any]

# The tools that wait for a call, with the server's defaults for their `wait`.
_WAITS = {"mcp.call": 30, "mcp.read": 30, "mcp.status": 0}
_LONGEST_WAIT = 300
_TURN_SECONDS = 0.5
_UNDER_WAY = ("queued", "claimed", "running")
_OPEN = ("awaiting_approval", *_UNDER_WAY)


def seconds_to_wait(request: Message) -> float:
    """Return how long a request waits for a call. Return 0 for a `wait` that is not valid."""
    params = fields_of(request, "params")
    if (name := str(params.get("name"))) not in _WAITS:
        return 0
    seconds = fields_of(params, "arguments").get("wait", _WAITS[name])
    return seconds if isinstance(seconds, int | float) and 0 < seconds <= _LONGEST_WAIT else 0


class Follower:
    def __init__(
        self,
        request: Message,
        forward: Callable[[Message], Message],
        notify: Callable[[Message], None],
    ) -> None:
        self._request, self._forward, self._notify = request, forward, notify
        self._params = fields_of(request, "params")
        self._progress = float("-inf")

    def follow(self, cancelled: threading.Event) -> Message:
        """Return the answer that one long wait would have given."""
        name, seconds = self._params["name"], seconds_to_wait(self._request)
        deadline, starts_call = time.monotonic() + seconds, name != "mcp.status"
        arguments = fields_of(self._params, "arguments")
        reply = self._ask(name, arguments | {"wait": min(seconds, _TURN_SECONDS)})
        # A new call that awaits approval is answered at once, so that the agent says so.
        worth_waiting = _UNDER_WAY if starts_call else _OPEN
        while (call := _call_in(reply)).get("state") in worth_waiting:
            if cancelled.is_set() or (left := deadline - time.monotonic()) <= 0:
                break
            self._tell_progress(fields_of(call, "progress"))
            if not (later := self._status(call["id"], min(left, _TURN_SECONDS))):
                break
            reply = later
        if cancelled.is_set() and starts_call and call.get("state") in _OPEN:
            self._ask("mcp.cancel", {"id": call["id"]})
        return reply

    def _status(self, call_id: str, seconds: float) -> Message | None:
        """Return None on a failure. The last answer then stands, since it holds the call's id."""
        try:
            reply = self._ask("mcp.status", {"id": call_id, "wait": seconds})
        except RecollectError:
            return None
        return reply if "state" in _call_in(reply) else None

    def _tell_progress(self, report: Message) -> None:
        token = fields_of(self._params, "_meta").get("progressToken")
        # The protocol wants progress to increase.
        if token is not None and report and report["progress"] > self._progress:
            self._progress = report["progress"]
            params = {"progressToken": token, **report}
            self._notify({"method": "notifications/progress", "params": params})

    def _ask(self, name: str, arguments: Message) -> Message:
        params = self._params | {"name": name, "arguments": arguments}
        return self._forward(self._request | {"params": params})


def _call_in(reply: Message) -> Message:
    """Return the call's state, which is the first block of an answer."""
    match reply:
        case {"result": {"content": [{"text": str(text)}, *_]}}:
            call: Message = json.loads(text)
            return call
    return {}
