"""Tell which of the user's sessions a tool call comes from. MCP itself does not say."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple
from uuid import uuid4

from recollect_client._hook.session import State, recent_states
from recollect_client._local.workspace import Workspace, find_workspace

_LIVE_SECONDS = 24 * 3600
# For a host without hooks, this process is the session.
_OWN_HOST, _OWN_ID = "mcp", uuid4().hex


class Caller(NamedTuple):
    # Where the session works now, which may not be where it began.
    workspace: Workspace
    # What its hooks have stored, if it has any.
    state: State

    def describe(self) -> dict[str, Any]:
        """Return the `session` of a request, as its hooks would."""
        host, session_id = self.state.get("host", _OWN_HOST), self.state.get("id", _OWN_ID)
        return self.workspace.describe_session(host, session_id, refresh=False)


def find_caller(workspace: Workspace, meta: dict[str, Any]) -> Caller:
    """Return the session that the call's `_meta` names, or else the one that was last at work.

    The sessions of the host process that started this bridge come before others in its folder.
    That process may serve several projects, so among its own, those in this one come first.
    """
    key, named = workspace.connection.key, set(_strings_in(meta))
    states = recent_states(_LIVE_SECONDS)
    live = [state for state in states if state.get("connection") == key and not state["has_ended"]]
    hosts_own = [state for state in live if os.getppid() in state.get("processes", ())]
    candidates = chain(
        (state for state in live if state["id"] in named),
        (state for state in hosts_own if _is_in(state, workspace)),
        hosts_own,
        (state for state in live if _is_in(state, workspace)),
    )
    for state in candidates:
        own = find_workspace(state["folder"], state["project"])
        if own and own.connection == workspace.connection:
            return Caller(own, state)
    return Caller(workspace, {})


def _is_in(state: State, workspace: Workspace) -> bool:
    own = find_workspace(state["folder"], state["project"])
    return own is not None and own.root == workspace.root


def _strings_in(meta: dict[str, Any]) -> Iterator[str]:
    for value in meta.values():
        if isinstance(value, dict):
            yield from _strings_in(value)
        elif isinstance(value, str):
            yield value
