"""`recollect mcp`: a stdio MCP server that forwards to the Brain of the current folder.

A host's settings name one server for all folders, so they cannot hold a Brain's address.
Before an agent saves a claim, this gets the words that it quotes to the server.
"""

import json
import os
import re
import sys
import threading
import time
from argparse import Namespace
from contextlib import suppress
from typing import Any

from recollect_client import __version__
from recollect_client._hook.outdated import mark_outdated
from recollect_client._hook.recording import enqueue, now, read_new_events, stamp_events
from recollect_client._hook.session import CheckpointSchedule, LockedState, State, recent_states
from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._hosts.registry import all_hosts
from recollect_client._hosts.transcripts import size_of
from recollect_client._local.autostart import start_and_wait, start_in_background
from recollect_client._local.credentials import post_as_agent
from recollect_client._local.uploader import upload
from recollect_client._local.workspace import Workspace, find_workspace, require_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import SHORT_TEXT, Event
from recollect_client._shared.files import file_key, log_failure
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.redaction.scrubbing import scrub
from recollect_client._shared.text import decode_unicode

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

_EVIDENCE_SECONDS = 10
_LIVE_SECONDS = 24 * 3600
_MOST_SESSIONS = 10
_MOST_QUOTES = 20
# A shorter quote, such as a user's "yes", counts only where it is a whole line of a file.
_SHORTEST_PARTIAL_QUOTE = 8
# A host may write its transcript about a tenth of a second late.
_ROW_SECONDS = 1
_ROW_BYTES = 1024 * 1024


def run(options: Namespace) -> None:
    folders = (os.environ.get(host.project_variable) for host in all_hosts().values())
    bridge = _Bridge(next(filter(None, folders), None) or os.getcwd())
    workers: list[threading.Thread] = []
    for line in sys.stdin.buffer:
        if line.strip():
            # A thread each, so that a slow call holds up no other.
            worker = threading.Thread(target=bridge.handle, args=[line], daemon=True)
            worker.start()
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

    def handle(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            self._write({"id": None, **_error(_PARSE_ERROR, "Send one JSON message per line.")})
            return
        match message:
            case {"id": request_id, "method": str()}:
                self._write({**self._answer(message), "id": request_id})
            case dict():
                pass  # A stateless server has no use for notifications.
            case _:
                self._write({"id": None, **_error(_INVALID_REQUEST, "Send a JSON-RPC object.")})

    def _answer(self, request: Message) -> Message:
        match request["method"]:
            case "initialize":
                return self._initialize(request)
            case "ping":
                return {"result": {}}
            case "tools/list":
                return self._list_tools(request)
            case "tools/call":
                return self._call_tool(request)
        # This includes `server/discover`, after which a host falls back to `initialize`.
        return _error(_METHOD_NOT_FOUND, "Method not found")

    def _initialize(self, request: Message) -> Message:
        match request:
            case {"params": {"protocolVersion": version}} if version in _PROTOCOL_VERSIONS:
                self._protocol_version = version
        try:
            result = self._forward(request, _HANDSHAKE_SECONDS).get("result", {})
        except RecollectError as error:
            result = {"instructions": _notice(f"Recollect offers no tools for now. {error}")}
        result = {"serverInfo": {"name": "recollect", "version": __version__}, **result}
        result["protocolVersion"] = self._protocol_version
        result["capabilities"] = {"tools": {"listChanged": True}}
        return {"result": result}

    def _list_tools(self, request: Message) -> Message:
        try:
            return self._forward(request, _HANDSHAKE_SECONDS)
        except RecollectError:
            if self._watching.acquire(blocking=False):
                threading.Thread(target=self._announce_recovery, daemon=True).start()
            return {"result": {"tools": []}}

    def _call_tool(self, request: Message) -> Message:
        try:
            return self._forward(request, _CALL_SECONDS)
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
            if request["method"] == "tools/call":
                start_and_wait(connection.url)
                if (call := fields_of(request, "params")).get("name") in _SAVING_TOOLS:
                    _send_evidence(call, workspace)
            elif request["method"] == "initialize":
                start_in_background(connection)
            reply = post_as_agent(
                connection, "mcp/agent", request, timeout=timeout, headers=headers
            )
            _mark_outdated_items(reply, workspace)
            return reply
        except OSError as error:
            raise RecollectError("files", f"Cannot use Recollect's files: {error}") from error
        except RecollectError as error:
            if error.status != 401:
                raise
            raise RecollectError(error.code, f"{error} {connection.sign_in_remedy}") from error

    def _write(self, message: Message) -> None:
        with self._writing:
            print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def _mark_outdated_items(reply: Message, workspace: Workspace) -> None:
    match reply:
        case {"result": {"structuredContent": {"items": list(), "context": str()} as recall}}:
            mark_outdated(recall, workspace)
            text = json.dumps(recall, ensure_ascii=False, separators=(",", ":"))
            reply["result"]["content"] = [{"type": "text", "text": text}]


def _error(code: int, message: str) -> Message:
    return {"error": {"code": code, "message": message}}


def _notice(text: str) -> str:
    return f"<recollect-notice>{text.replace('<', '&lt;')}</recollect-notice>"


def _send_evidence(call: dict[str, Any], workspace: Workspace) -> None:
    """Upload what a tool call's `params` may quote. The call goes on if this fails or is slow."""
    deadline = time.monotonic() + _EVIDENCE_SECONDS

    def send() -> None:
        try:
            _queue_evidence(call, workspace)
            # Until a hook's uploader lets go, there is no telling whether it has sent everything.
            while not upload(workspace.connection) and time.monotonic() < deadline:
                time.sleep(0.02)
        except Exception as error:
            log_failure("mcp", error)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(_EVIDENCE_SECONDS)


def _queue_evidence(call: dict[str, Any], workspace: Workspace) -> None:
    arguments = fields_of(call, "arguments")
    sessions = _sessions(text_of(arguments, "task"), workspace)
    for host in all_hosts().values():
        if host.call_id_key:
            _await_row(text_of(fields_of(call, "_meta"), host.call_id_key), sessions)
    quotes = [text_of(item, "quote") for item in objects(arguments.get("evidence"))[:_MOST_QUOTES]]
    quotes = [quote for quote in quotes if quote.strip() and len(quote) <= SHORT_TEXT]
    for known in sessions:
        own = find_workspace(known["folder"], known["project"])
        if not own or own.connection != workspace.connection:
            continue
        session = own.describe_session(known["host"], known["id"], refresh=False)
        reads = _quoted_lines(quotes, known, own)
        with LockedState(known["host"], known["id"]) as state:
            events = read_new_events(state, own, now()) + reads
            CheckpointSchedule(state).note(events)
            enqueue(own.connection, session, events, is_prompt=False)


def _sessions(task: str, workspace: Workspace) -> list[State]:
    """Return the task's session, or else those that are live in this folder."""
    key = workspace.connection.key
    states = [state for state in recent_states(_LIVE_SECONDS) if state.get("connection") == key]
    own = [state for state in states if task and state.get("task") == task]
    here = (s for s in states if not s["has_ended"] and workspace.relative_path(s["folder"]))
    return own or list(here)[:_MOST_SESSIONS]


def _await_row(call_id: str, sessions: list[State]) -> None:
    """Wait until a transcript shows the call, and so all that the agent said before it."""
    paths = [state["transcript"]["path"] for state in sessions if "transcript" in state]
    deadline = time.monotonic() + _ROW_SECONDS
    while call_id and paths and time.monotonic() < deadline:
        for path in paths:
            with suppress(OSError), open(path, "rb") as file:
                file.seek(max(0, size_of(path) - _ROW_BYTES))
                if call_id.encode(errors="replace") in file.read():
                    return
        time.sleep(0.02)


def _quoted_lines(quotes: list[str], state: State, workspace: Workspace) -> list[Event]:
    """Return a read for each quote, with its lines in the latest file read that has them."""
    guard, events = ReadGuard(), []
    for file in state.get("files", []):
        if not (quotes and (path := workspace.relative_path(file))):
            continue
        text = ""
        with suppress(RecollectError):
            text = decode_unicode(guard.read(file)) or ""
        # Scrubbing is slow, so only a file that holds a quote is scrubbed, and searched again.
        present = [quote for quote in quotes if _pattern(quote).search(text)]
        text = scrub(text) if present else ""
        for quote in present:
            if lines := _lines_with(scrub(quote), text):
                quotes = [each for each in quotes if each != quote]
                event = {"kind": "read", "path": path, "text": lines}
                events += stamp_events([event], file_key(state["id"], path, lines), now())
    return events


def _lines_with(quote: str, text: str) -> str:
    """Return the whole lines of the text that hold the quote, or the quote if they are long."""
    is_long_enough = len(quote.strip()) >= _SHORTEST_PARTIAL_QUOTE
    for match in _pattern(quote).finditer(text) if quote.strip() else ():
        end = text.find("\n", match.end())
        lines = text[text.rfind("\n", 0, match.start()) + 1 : end if end >= 0 else None].rstrip()
        if is_long_enough or lines.strip() == match[0]:
            return lines if len(lines) <= SHORT_TEXT else " ".join(match[0].split())
    return ""


def _pattern(quote: str) -> re.Pattern[str]:
    return re.compile(r"\s+".join(map(re.escape, quote.split())))
