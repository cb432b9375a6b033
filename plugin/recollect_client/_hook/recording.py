"""Queue a live session's events in their order, with those that only its transcript shows."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from recollect_client._hook.capture import capture
from recollect_client._hook.session import CheckpointSchedule, LockedState, State, wants_checkpoints
from recollect_client._hosts.payloads import message_of
from recollect_client._hosts.registry import HOST_PROCESS_VARIABLE
from recollect_client._hosts.transcripts import read_tail, size_of
from recollect_client._local.connections import Connection
from recollect_client._local.queue import open_queue
from recollect_client._local.workspace import Workspace
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import (
    Answer,
    Event,
    HostEvent,
    Prompt,
    Reply,
    Save,
    SessionEnd,
    SessionStart,
)
from recollect_client._shared.files import file_key

_FILES_KEPT = 200
_LINES_KEPT = 10
# Other writers hold the queue for milliseconds, so only a burst of hooks on an overloaded machine
# waits long for it. Being late is then better than losing the event.
_QUEUE_SECONDS = 6


class Recorded(NamedTuple):
    has_queued: bool
    notice: str
    is_checkpoint_due: bool
    # Whether a line for the person waits from an earlier hook.
    has_untold: bool = False
    is_first_prompt: bool = False


def record(
    host_event: HostEvent, events: list[Event], workspace: Workspace, session: dict[str, Any]
) -> Recorded:
    """Queue a hook's events behind what was said since the last hook, and follow the turn."""
    if not host_event.session_id:
        return Recorded(has_queued=False, notice="", is_checkpoint_due=False)
    locked = LockedState(session["host"], host_event.session_id)
    with locked as state:
        _note_location(state, session["host"], host_event, workspace)
        _follow_run(state, host_event)
        # A subagent works while the main agent goes on, and would take its last reply for a remark.
        if not host_event.in_subagent:
            _follow_transcript(state, host_event)
            at = events[0]["at"] if events else now()
            events = read_new_events(state, workspace, at) + events
        notice = ""
        if events:
            notice = enqueue(workspace.connection, session, events, is_prompt=host_event.is_prompt)
        if read := [os.path.join(workspace.root, e["path"]) for e in events if e["kind"] == "read"]:
            state["files"] = list(dict.fromkeys([*read, *state.get("files", [])]))[:_FILES_KEPT]
        is_due = wants_checkpoints() and _follow_turn(state, host_event, events)
    is_first_prompt = _is_users_prompt(host_event) and state["prompts"] == 1
    is_due = is_due and locked.is_saved
    return Recorded(bool(events), notice, is_due, "untold" in state, is_first_prompt)


def note_answer(host: str, session_id: str, *, task: str, checkpoints: bool) -> None:
    """Store what the server last said. `task` is empty if it did not answer."""
    with LockedState(host, session_id) as state:
        state.update(task=task or state.get("task", ""), checkpoints=checkpoints)


def relay_messages(host: str, host_event: HostEvent, answer: Answer) -> Answer:
    """Keep the lines for the person until a hook comes whose messages the host shows."""
    line = message_of(answer)
    with LockedState(host, host_event.session_id) as state:
        untold = state.pop("untold", [])
        if line and not any(line in earlier for earlier in untold):
            untold.append(line)
        if untold and not host_event.shows_messages:
            state["untold"] = untold[:_LINES_KEPT]
    return answer._replace(notice="", summary="\n".join(untold))


def read_new_events(state: State, workspace: Workspace, at: str) -> list[Event]:
    """Return the events of the transcript's new rows, and move the state past them."""
    if not (place := state.get("transcript")):
        return []
    rows, place["offset"] = read_tail(state["host"], place["path"], place["offset"])
    events: list[Event] = []
    for line, folder, written_at, activities in rows:
        # No hook moves the offset while the session works in a folder that is not connected.
        is_elsewhere = folder and workspace.relative_path(folder) is None
        if is_elsewhere or written_at < place.get("since", ""):
            continue
        news = [each for each in activities if not _is_last_reply(each, state)]
        captured = [event for each in news if (event := capture(each, workspace))]
        events += stamp_events(captured, files.digest(line), at)
    return events


def enqueue(
    connection: Connection, session: dict[str, Any], events: list[Event], *, is_prompt: bool
) -> str:
    """Queue events. If that fails, return a notice for the session's first prompt that it hits.

    It raises nothing, since a disk that refuses events must not cost the agent its memory too.
    """
    # Empty and in an existing folder, so that even a full disk has room for it.
    told = files.client_path("locks", f"{file_key(session['id'])}.told")
    try:
        with open_queue(_QUEUE_SECONDS) as queue:
            queue.add(connection, session, *events)
    except (OSError, RecollectError) as error:
        files.log_failure("hook", error)
        if not is_prompt or os.path.exists(told):
            return ""
        with suppress(OSError):
            os.close(files.open_private(told, os.O_WRONLY))
        return f"This session is not captured for now. {error}"
    with suppress(OSError):
        files.remove(told)
    return ""


def stamp_events(events: list[Event], origin_id: str, at: str) -> list[Event]:
    """Give events their time, and ids that are the same whenever their origin is."""
    return [{"id": f"{origin_id[:56]}-{n}", "at": at, **event} for n, event in enumerate(events)]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _note_location(state: State, host: str, host_event: HostEvent, workspace: Workspace) -> None:
    if state.get("connection") != workspace.connection.key:
        # The task, the files and the unread rows all belong to another Brain.
        state.clear()
    state.update(
        host=host,
        id=host_event.session_id,
        connection=workspace.connection.key,
        folder=workspace.working_folder,
        project=host_event.project_folder,
        has_ended=any(isinstance(each, SessionEnd) for each in host_event.activities),
        # By these two, the bridge tells which session a tool call comes from.
        processes=_host_processes(),
        active_at=now(),
    )


def _host_processes() -> list[int]:
    """Return the ids that the host's process may have: it runs a hook directly or by a shell."""
    above_shell = os.environ.get(HOST_PROCESS_VARIABLE, "")
    return [os.getppid(), *([int(above_shell)] if above_shell.isdecimal() else [])]


def _follow_run(state: State, host_event: HostEvent) -> None:
    """Note whether this run of the host reported its start, and count the user's prompts in it."""
    activity = host_event.activities[0]
    if state["has_ended"]:
        state.update(has_started=False, prompts=0)
    elif isinstance(activity, SessionStart) and activity.source != "compact":
        # The hook of the run's first prompt may have overtaken this one.
        prompts = 0 if state.get("has_started") else state.get("prompts", 0)
        state.update(has_started=True, prompts=prompts)
    elif _is_users_prompt(host_event):
        state["prompts"] = state.get("prompts", 0) + 1


def _is_users_prompt(host_event: HostEvent) -> bool:
    return host_event.is_prompt and isinstance(host_event.activities[0], Prompt)


def _follow_transcript(state: State, host_event: HostEvent) -> None:
    """Start reading a new transcript at its end. Earlier rows are for `recollect backfill`."""
    path, activity = host_event.transcript, host_event.activities[0]
    source = activity.source if isinstance(activity, SessionStart) else ""
    if path and (source == "resume" or state.get("transcript", {}).get("path") != path):
        # A fork's file appears later, and opens with its original's rows.
        since = now()[: len("2000-01-01T00:00:00.000")] if source == "resume" else ""
        state["transcript"] = {"path": path, "offset": size_of(path), "since": since}
    if isinstance(activity, Reply) and not activity.interim:
        state["last_reply"] = file_key(*activity.text.split())


def _is_last_reply(activity: object, state: State) -> bool:
    """Return whether a transcript's row repeats the reply that ended the turn.

    That reply came by its own hook, and its row may be written before or after.
    """
    if isinstance(activity, Reply) and state.get("last_reply") == file_key(*activity.text.split()):
        del state["last_reply"]
        return True
    return False


def _follow_turn(state: State, host_event: HostEvent, events: list[Event]) -> bool:
    """Advance the checkpoint schedule, and return whether a checkpoint comes now."""
    schedule = CheckpointSchedule(state)
    schedule.note(events)
    match host_event.activities[0]:
        case Prompt() | Reply() if host_event.is_prompt and not host_event.is_scheduled:
            schedule.begin_turn()
        case Save():
            schedule.note_save()
        case Reply(interim=False) if not host_event.in_subagent:
            is_allowed = bool(state.get("checkpoints") and state.get("task"))
            # A headless run has one prompt.
            is_attended = not host_event.may_be_headless or state.get("prompts", 0) > 1
            may_continue = host_event.may_continue and is_allowed and is_attended
            return schedule.end_turn(may_continue=may_continue)
    return False
