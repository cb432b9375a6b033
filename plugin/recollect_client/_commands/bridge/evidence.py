"""Before an agent saves a claim, get the words that it quotes to the server."""

import re
import threading
import time
from contextlib import suppress
from typing import Any

from recollect_client._commands.bridge.sessions import Caller
from recollect_client._hook.recording import enqueue, now, read_new_events, stamp_events
from recollect_client._hook.session import CheckpointSchedule, LockedState, State
from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._hosts.registry import all_hosts
from recollect_client._hosts.transcripts import size_of
from recollect_client._local.uploader import upload
from recollect_client._local.workspace import Workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import SHORT_TEXT, Event
from recollect_client._shared.files import file_key, log_failure
from recollect_client._shared.read_guard import ReadGuard
from recollect_client._shared.redaction.scrubbing import scrub
from recollect_client._shared.text import decode_unicode

_EVIDENCE_SECONDS = 10
_MOST_QUOTES = 20
# A shorter quote, such as a user's "yes", counts only where it is a whole line of a file.
_SHORTEST_PARTIAL_QUOTE = 8
# A host may write its transcript about a tenth of a second late.
_ROW_SECONDS = 1
_ROW_BYTES = 1024 * 1024


def send_evidence(call: dict[str, Any], caller: Caller) -> None:
    """Upload what a tool call's `params` may quote. The call goes on if this fails or is slow."""
    deadline = time.monotonic() + _EVIDENCE_SECONDS

    def send() -> None:
        try:
            if caller.state:
                _queue_evidence(call, caller)
            # A hook's uploader may hold the lock, and may not have sent everything yet.
            while not upload(caller.workspace.connection) and time.monotonic() < deadline:
                time.sleep(0.02)
        except Exception as error:
            log_failure("mcp", error)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    sender.join(_EVIDENCE_SECONDS)


def _queue_evidence(call: dict[str, Any], caller: Caller) -> None:
    workspace, known = caller
    if call_id_key := all_hosts()[known["host"]].call_id_key:
        _await_row(text_of(fields_of(call, "_meta"), call_id_key), known)
    cited = objects(fields_of(call, "arguments").get("evidence"))[:_MOST_QUOTES]
    quotes = [text_of(item, "quote") for item in cited]
    quotes = [quote for quote in quotes if quote.strip() and len(quote) <= SHORT_TEXT]
    reads, session = _quoted_lines(quotes, known, workspace), caller.describe()
    with LockedState(known["host"], known["id"]) as state:
        events = read_new_events(state, workspace, now()) + reads
        CheckpointSchedule(state).note(events)
        enqueue(workspace.connection, session, events, is_prompt=False)


def _await_row(call_id: str, state: State) -> None:
    """Wait until the transcript shows the call, and so all that the agent said before it."""
    path = state.get("transcript", {}).get("path")
    deadline = time.monotonic() + _ROW_SECONDS
    while call_id and path and time.monotonic() < deadline:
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
