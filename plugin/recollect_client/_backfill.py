"""`recollect backfill`: count earlier sessions, ask, and send them as hooks would have."""

import json
import os
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from recollect_client._activity import Event
from recollect_client._capture import capture
from recollect_client._connections import connected_folders, environment_connection
from recollect_client._credentials import post_as_agent
from recollect_client._errors import RecollectError
from recollect_client._files import digest
from recollect_client._flush import flush_connection
from recollect_client._queue import BATCH_BYTES, BATCH_EVENTS
from recollect_client._rest import patiently
from recollect_client._terminal import (
    can_ask,
    confirm,
    counted,
    show,
    show_json,
    show_progress,
    tell,
)
from recollect_client._transcripts import READERS
from recollect_client._transcripts.entries import Entry
from recollect_client._workspace import Workspace, find_workspace

_REQUEST_SECONDS = 120
_TICK = timedelta(microseconds=1)


class _Session(NamedTuple):
    """The part of a host's session that ran in one repository."""

    host: str
    workspace: Workspace
    entries: list[Entry]


def run(options: Namespace) -> int:
    if not (environment_connection() or connected_folders()):
        raise RecollectError(
            "not_connected", "No folder is connected. Run `recollect connect URL`."
        )
    groups = _survey(options)
    for group in groups:
        (tell if options.json else show)(
            f"{group['host']}: {counted(group['sessions'], 'session')} in {group['folder']}, "
            f"from {group['first']} to {group['last']}, for {group['brain']}"
        )
    total, counts = sum(group["sessions"] for group in groups), Counter[str]()
    if total and not options.preview:
        _ask_to_go_on(options, total)
        counts = _send_all(options, total)
    if options.json:
        totals = {name: counts[name] for name in ("imported", "known", "rejected")}
        show_json({"found": groups, "preview": options.preview, **totals})
    elif not total:
        show("There are no earlier sessions in the connected folders.")
    elif not options.preview:
        show(
            f"Imported {counted(counts['imported'], 'event')}; {counts['known']} were there "
            "already. Learning goes on in the background."
        )
    return 1 if counts["rejected"] else 0


@cache
def _workspace(folder: str) -> Workspace | None:
    return (
        find_workspace(folder, os.getcwd())
        if os.path.isabs(folder) and "\0" not in folder
        else None
    )


def _sessions(options: Namespace) -> Iterator[_Session]:
    for host in dict.fromkeys(options.host or READERS):
        for transcript in READERS[host](lambda folder: _workspace(folder) is not None):
            parts: dict[tuple[str, str], _Session] = {}
            for entry in transcript:
                if workspace := _workspace(entry.folder):
                    key = (entry.session_id, workspace.root)
                    parts.setdefault(key, _Session(host, workspace, [])).entries.append(entry)
            for part in parts.values():
                if not options.since or part.entries[-1].at.astimezone().date() >= options.since:
                    yield part


def _survey(options: Namespace) -> list[dict[str, Any]]:
    days: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for number, (host, workspace, entries) in enumerate(_sessions(options), 1):
        show_progress(f"Found {counted(number, 'session')}")
        day = entries[-1].at.astimezone().date().isoformat()
        days[host, workspace.root, str(workspace.connection)].append(day)
    show_progress("")
    return [
        {"host": host, "folder": folder, "brain": brain, "sessions": len(each)}
        | {"first": min(each), "last": max(each)}
        for (host, folder, brain), each in days.items()
    ]


def _ask_to_go_on(options: Namespace, total: int) -> None:
    question = f"Send {counted(total, 'session')}, redacted like any other?"
    if not (options.yes or (can_ask() and confirm(question))):
        raise RecollectError("unconfirmed", "Nothing was sent. Pass --yes to send them.")


def _send_all(options: Namespace, total: int) -> Counter[str]:
    counts, flushed = Counter[str](), set()
    for number, session in enumerate(_sessions(options), 1):
        connection = session.workspace.connection
        # The server can only leave out what hooks have captured once it has those events.
        if connection not in flushed and (problem := flush_connection(connection)):
            raise RecollectError("queue", f"The queue must be uploaded first. {problem}")
        flushed.add(connection)
        show_progress(f"Sending session {number} of {total}")
        if not sys.stderr.isatty() and (number % 50 == 0 or number == total):
            tell(f"Sending session {number} of {total}")
        _send(session, counts)
    show_progress("")
    return counts


def _send(session: _Session, counts: Counter[str]) -> None:
    host, workspace, entries = session
    described = workspace.describe_session(host, entries[0].session_id, refresh=False)
    # Today's branch and environment say nothing about that session's.
    described |= {"branch": entries[0].branch[:200] or None, "environment": None}
    for batch in _batches(_events(entries)):
        answer = _post(workspace, {"session": described, "events": batch, "backfill": True})
        counts.update(imported=answer["accepted"], known=answer["duplicates"])
        for rejection in answer["rejected"]:
            counts["rejected"] += 1
            tell(f"An event of session {described['id']} was rejected: {rejection['reason']}")


def _post(workspace: Workspace, payload: object) -> dict[str, Any]:
    return patiently(
        lambda left: post_as_agent(workspace.connection, "plugin/capture", payload, timeout=left),
        _REQUEST_SECONDS,
    )


def _events(entries: list[Entry]) -> Iterator[Event]:
    """No two share a time, because the server remembers up to which time it has a session."""
    at = datetime.min.replace(tzinfo=UTC)
    for entry in entries:
        workspace = _workspace(entry.folder)
        if workspace and (event := capture(entry.activity, workspace)):
            at = max(entry.at, at + _TICK)
            event.pop("commit", None)
            yield {
                "id": digest(entry.row_id.encode(errors="replace")),
                "at": at.isoformat(),
                **event,
            }
    yield {"id": "end", "at": (max(at, entries[-1].at) + _TICK).isoformat(), "kind": "session_end"}


def _batches(events: Iterator[Event]) -> Iterator[list[Event]]:
    batch: list[Event] = []
    size = 0
    for event in events:
        length = len(json.dumps(event))
        if batch and (len(batch) == BATCH_EVENTS or size + length > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(event)
        size += length
    yield batch
