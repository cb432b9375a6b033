"""A stdio MCP server that forwards to the Brain of the current folder.

A host's settings name one server for all folders, so they cannot hold a Brain's address. Each
request goes with the session that it comes from, so the model never handles a task's id.
"""

import json
import os
import sys
import threading
import time
from argparse import Namespace
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from recollect_client import __version__
from recollect_client._commands.bridge.calls import Follower, seconds_to_wait
from recollect_client._commands.bridge.evidence import send_evidence
from recollect_client._commands.bridge.paths import with_relative_paths
from recollect_client._commands.bridge.sessions import find_caller
from recollect_client._hook.outdated import mark_outdated
from recollect_client._hosts.payloads import fields_of
from recollect_client._hosts.registry import all_hosts
from recollect_client._local.autostart import start_and_wait, start_in_background
from recollect_client._local.credentials import post_as_agent
from recollect_client._local.workspace import Workspace, require_workspace
from recollect_client._shared.agent_tools import ANCHORED_KEY, INSTRUCTIONS, SESSION_KEY, TOOLS
from recollect_client._shared.errors import RecollectError

Message = dict[str, Any]

_PROTOCOL_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_SAVING_TOOLS = ("memory.contribute", "memory.handover")
_PARSE_ERROR = -32700
_INVALID_REQUEST = -32600
_METHOD_NOT_FOUND = -32601
# The host waits for the handshake before its first prompt.
_HANDSHAKE_SECONDS = 3
_CALL_SECONDS = 600
_DRAIN_SECONDS = 10
_LONGEST_PROBE_PAUSE_SECONDS = 30


def run(options: Namespace) -> None:
    folders = (os.environ.get(host.project_variable) for host in all_hosts().values())
    bridge = _Bridge(next(filter(None, folders), None) or os.getcwd())
    workers: list[threading.Thread] = []
    for line in sys.stdin.buffer:
        if line.strip() and (worker := bridge.accept(line)):
            workers = [*filter(threading.Thread.is_alive, workers), worker]
    deadline = time.monotonic() + _DRAIN_SECONDS
    for worker in workers:
        worker.join(deadline - time.monotonic())


class _Bridge:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._protocol_version = _PROTOCOL_VERSIONS[0]
        self._writing = threading.Lock()
        self._watching = threading.Lock()
        # For each request that a thread is serving, by its id: set once the host cancels it.
        self._cancelled: WeakValueDictionary[str, threading.Event] = WeakValueDictionary()

    def accept(self, line: bytes) -> threading.Thread | None:
        """Take in a message. A request gets a thread, so that a slow one holds up no other."""
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._write({"id": None, **_error(_PARSE_ERROR, "Send one JSON message per line.")})
            return None
        match message:
            case {"id": request_id, "method": str()}:
                cancelled = self._cancelled[repr(request_id)] = threading.Event()
                worker = threading.Thread(
                    target=self._serve, args=[message, cancelled], daemon=True
                )
                worker.start()
                return worker
            case {"method": "notifications/cancelled", "params": {"requestId": request_id}}:
                if event := self._cancelled.get(repr(request_id)):
                    event.set()
            case dict():
                pass  # A stateless server has no use for other notifications.
            case _:
                self._write({"id": None, **_error(_INVALID_REQUEST, "Send a JSON-RPC object.")})
        return None

    def _serve(self, request: Message, cancelled: threading.Event) -> None:
        answer = self._answer(request, cancelled)
        if not cancelled.is_set():
            self._write({**answer, "id": request["id"]})

    def _answer(self, request: Message, cancelled: threading.Event) -> Message:
        match request["method"]:
            case "initialize":
                return self._initialize(request)
            case "ping":
                return {"result": {}}
            case "tools/list":
                return self._list_tools(request)
            case "tools/call":
                return self._call_tool(request, cancelled)
        # This includes `server/discover`, after which a host falls back to `initialize`.
        return _error(_METHOD_NOT_FOUND, "Method not found")

    def _initialize(self, request: Message) -> Message:
        match request:
            case {"params": {"protocolVersion": version}} if version in _PROTOCOL_VERSIONS:
                self._protocol_version = version
        try:
            result = self._forward(request, _HANDSHAKE_SECONDS).get("result", {})
        except RecollectError as error:
            notice = _notice(f"Recollect offers no tools for now. {error}")
            result = {"instructions": INSTRUCTIONS if _is_outage(error) else notice}
        result = {"serverInfo": {"name": "recollect", "version": __version__}, **result}
        result["protocolVersion"] = self._protocol_version
        result["capabilities"] = {"tools": {"listChanged": True}}
        return {"result": result}

    def _list_tools(self, request: Message) -> Message:
        try:
            return self._forward(request, _HANDSHAKE_SECONDS)
        except RecollectError as error:
            if self._watching.acquire(blocking=False):
                threading.Thread(target=self._announce_recovery, daemon=True).start()
            # Some hosts list the tools only once, and the server may be back by the first call.
            return {"result": {"tools": TOOLS if _is_outage(error) else []}}

    def _call_tool(self, request: Message, cancelled: threading.Event) -> Message:
        forward = partial(self._forward, timeout=_CALL_SECONDS)
        try:
            if seconds_to_wait(request):
                return Follower(request, forward, self._write).follow(cancelled)
            return forward(request)
        except RecollectError as error:
            content = [{"type": "text", "text": _notice(error.message)}]
            return {"result": {"content": content, "isError": True}}

    def _announce_recovery(self) -> None:
        """Tell the host to list the tools again, once the Brain answers."""
        pause = 0.5
        while True:
            time.sleep(pause)
            try:
                self._forward({"jsonrpc": "2.0", "id": 0, "method": "ping"}, _HANDSHAKE_SECONDS)
                break
            except RecollectError:
                pause = min(2 * pause, _LONGEST_PROBE_PAUSE_SECONDS)
        self._watching.release()
        self._write({"method": "notifications/tools/list_changed"})

    def _forward(self, request: Message, timeout: float) -> Message:
        headers = {
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": self._protocol_version,
        }
        try:
            # Looked up each time, since the folder may be connected while the session runs.
            workspace = require_workspace(self._folder)
            connection = workspace.connection
            params = fields_of(request, "params")
            meta = fields_of(params, "_meta")
            caller = find_caller(workspace, meta)
            if request["method"] == "tools/call":
                start_and_wait(connection.url)
                params = with_relative_paths(params, caller.workspace)
                if params.get("name") in _SAVING_TOOLS:
                    send_evidence(params, caller)
            elif request["method"] == "initialize":
                start_in_background(connection)
            params = params | {"_meta": meta | {SESSION_KEY: caller.describe()}}
            message = request | {"params": params}
            reply = post_as_agent(
                connection, "mcp/agent", message, timeout=timeout, headers=headers
            )
            _mark_outdated_items(fields_of(reply, "result"), caller.workspace)
            return reply
        except OSError as error:
            raise RecollectError("files", f"Cannot use Recollect's files: {error}") from error
        except RecollectError as error:
            if error.status != 401:
                raise
            raise RecollectError(error.code, connection.sign_in_notice) from error

    def _write(self, message: Message) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _mark_outdated_items(result: Message, workspace: Workspace) -> None:
    if items := fields_of(result, "_meta").pop(ANCHORED_KEY, None):
        block = result["content"][0]
        recall = {"items": items, "context": block["text"]}
        mark_outdated(recall, workspace)
        block["text"] = recall["context"]


def _is_outage(error: RecollectError) -> bool:
    """Return whether the failure may pass without the user's doing anything."""
    return error.code in ("unreachable", "timeout") or error.status == 429 or error.status >= 500


def _error(code: int, message: str) -> Message:
    return {"error": {"code": code, "message": message}}


def _notice(text: str) -> str:
    return f"<recollect-notice>{text.replace('<', '&lt;')}</recollect-notice>"
