"""Read Gemini CLI's transcripts. A message's row is written again whenever the message changes."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from recollect_client._hosts import gemini_family, readers
from recollect_client._hosts.gemini.hooks import home_folder, prompt_activities
from recollect_client._hosts.payloads import fields_of, objects, text_of
from recollect_client._hosts.readers import ROW_ERRORS, Entry, IsConnected, Row, Skipped
from recollect_client._shared.events import Activity, Reply


def read_all(is_connected: IsConnected, skipped: Skipped) -> Iterator[list[Entry]]:
    for marker in sorted(Path(home_folder(), "tmp").glob("*/.project_root")):
        folder = ""
        with suppress(OSError):
            folder = marker.read_text("utf-8-sig", "replace").strip()
        chats = marker.with_name("chats")
        for path in sorted(chats.glob("session-*.jsonl")) if is_connected(folder) else ():
            session_id, messages = _read(path, skipped)
            entries = list(_entries(session_id, folder, messages))
            for subagent in sorted(chats.glob("*/*.jsonl")):
                if subagent.parent.name == session_id:
                    calls = _entries(session_id, folder, _read(subagent, skipped)[1], speaks=False)
                    entries += calls
            yield readers.in_order(entries)


def _read(path: Path, skipped: Skipped) -> tuple[str, list[Row]]:
    """Return the session's id, and the latest row of each message."""
    session_id, messages = "", {}
    for row in readers.read_rows(path, skipped):
        session_id = session_id or text_of(row, "sessionId")
        if message_id := text_of(row, "id"):
            messages[message_id] = row
    if not session_id:
        skipped.setdefault(path, readers.NOT_A_SESSION)
        return "", []
    return session_id, list(messages.values())


def _entries(
    session_id: str, folder: str, messages: list[Row], *, speaks: bool = True
) -> Iterator[Entry]:
    """Yield what was said and done. What a subagent is told and says does not count."""
    for message in messages:
        with suppress(*ROW_ERRORS):
            at, is_prompt = readers.parse_time(message["timestamp"]), message["type"] == "user"
            for number, words in enumerate(_words(message, folder) if speaks else []):
                yield Entry(
                    session_id, folder, "", f"{message['id']}-{number}", at, words, is_prompt
                )
        for call in objects(message.get("toolCalls")):
            with suppress(*ROW_ERRORS):
                at = readers.parse_time(call["timestamp"])
                result = gemini_family.stored_result(
                    call["result"], fields_of(call, "resultDisplay")
                )
                given = (text_of(call, "name"), fields_of(call, "args"))
                for number, use in enumerate(gemini_family.tool_activities(*given, result)):
                    yield Entry(session_id, folder, "", f"{call['id']}-{number}", at, use)


def _words(message: Row, folder: str) -> list[Activity]:
    content = message.get("content")
    if message["type"] == "user":
        is_result = any("functionResponse" in part for part in objects(content))
        return [] if is_result else prompt_activities(gemini_family.text_in(content), folder)
    text = gemini_family.text_in(content)
    return [Reply(text)] if message["type"] == "gemini" and text else []
