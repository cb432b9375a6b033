"""`recollect backfill`: count earlier sessions, ask, and send them as hooks would have.

The notes of a host's memory files become personal claims, each once. A file on this machine records
which claim each memory became. An edited memory then replaces its claim, and a claim that was
dropped, corrected or erased is left so.
"""

import json
import os
import sys
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from recollect_client._commands.flush import flush_connection
from recollect_client._commands.output import report
from recollect_client._hook.capture import capture
from recollect_client._hosts.readers import Entry, Memory, MemoryReader, Skipped, TranscriptReader
from recollect_client._hosts.registry import Host, Part, all_hosts
from recollect_client._local import connections
from recollect_client._local.callers import call_as_agent, list_as_agent
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import post_as_agent
from recollect_client._local.http import retry_on_429
from recollect_client._local.queue import BATCH_BYTES, BATCH_EVENTS
from recollect_client._local.workspace import Workspace, find_workspace
from recollect_client._shared import terminal
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.events import Event
from recollect_client._shared.files import client_path, digest, file_key, read_state, write_state
from recollect_client._shared.terminal import can_ask, confirm, counted, show_json, tell

_REQUEST_SECONDS = 120
_TICK = timedelta(microseconds=1)
_OUTCOMES = ("imported", "known", "rejected")

_MEMORY_RECORDS = "imported-memories.json"
_REPLACEABLE = ("active", "unverified", "held")


class _Session(NamedTuple):
    """The part of a host's session that ran in one repository."""

    host: str
    workspace: Workspace
    entries: list[Entry]


def run(options: Namespace) -> int:
    if not (connections.environment_connection() or connections.connected_folders()):
        raise RecollectError(
            "not_connected", "No folder is connected. Run `recollect connect URL`."
        )
    skipped: Skipped = {}
    groups, memories = _count_sessions(options, skipped), _new_memories(options, skipped)
    _show_found(options, groups, memories, skipped)
    total = sum(group["sessions"] for group in groups)
    counts, memory_counts = Counter[str](), Counter[str]()
    sends_sessions, sends_memories = _ask_what_to_send(options, total, len(memories))
    if sends_sessions:
        counts = _send_all(options, total)
        events, known = counted(counts["imported"], "event"), counts["known"]
        later = "Learning goes on in the background, and `recollect learn` finds more."
        report(options, f"Imported {events}; {known} were there already. {later}")
    elif total and not options.preview:
        tell("No session was sent. Pass --yes to send them.")
    if sends_memories:
        memory_counts = _import_memories(memories)
        imported = f"Imported {_memories(memory_counts['imported'])} as personal claims"
        report(options, f"{imported}; {memory_counts['known']} were known already.")
    elif memories and not options.preview:
        titles = " and ".join(dict.fromkeys(memory.host.title for memory in memories))
        tell(f"{titles}'s memories were left out. Pass --memories to import them.")
    if options.json:
        found = [{"path": str(memory.path), "repository": memory.repository} for memory in memories]
        result: dict[str, Any] = {"found": groups, "preview": options.preview}
        result |= {name: counts[name] for name in _OUTCOMES}
        result["memories"] = {"found": found, **{name: memory_counts[name] for name in _OUTCOMES}}
        result["skipped"] = [{"path": str(path), "reason": why} for path, why in skipped.items()]
        show_json(result)
    return 1 if counts["rejected"] or memory_counts["rejected"] else 0


def _ask_what_to_send(options: Namespace, sessions: int, memories: int) -> tuple[bool, bool]:
    """Return whether to send the sessions, and the memories. --yes answers only for the first."""
    if options.preview:
        return False, False
    may_ask = not options.yes and can_ask()
    question = f"Send {counted(sessions, 'session')}, redacted like any other?"
    sends_sessions = sessions > 0 and (options.yes or (may_ask and confirm(question)))
    question = f"Import {_memories(memories)}, redacted and for you alone?"
    sends_memories = memories > 0 and (options.memories or (may_ask and confirm(question)))
    if sessions and not (sends_sessions or sends_memories):
        raise RecollectError("unconfirmed", "Nothing was sent. Pass --yes to send them.")
    return sends_sessions, sends_memories


def _memories(count: int) -> str:
    return counted(count, "memory", "memories")


def _show_found(
    options: Namespace, groups: list[dict[str, Any]], memories: list[Memory], skipped: Skipped
) -> None:
    for group in groups:
        sessions = f"{counted(group['sessions'], 'session')} in {group['folder']}"
        days = f"from {group['first']} to {group['last']}"
        report(options, f"{group['host']}: {sessions}, {days}, for {group['brain']}")
    if not groups:
        report(options, "There are no earlier sessions in the connected folders.")
    for (host, root), own in groupby(memories, lambda each: (each.host, each.workspace.root)):
        names = [memory.path.name for memory in own]
        found, files = f"{_memories(len(names))} of {root}", ", ".join(dict.fromkeys(names))
        report(options, f"{host.name}: {found}, for your personal Brain, in {files}")
    if skipped:
        terminal.warn(f"Skipped {counted(len(skipped), 'file')}, wholly or in part:")
    for path, reason in skipped.items():
        tell(f"  {path}: {reason}")


def _chosen_hosts(options: Namespace, having: Part) -> list[Host]:
    hosts = all_hosts(having)
    return [hosts[name] for name in dict.fromkeys(options.host or hosts) if name in hosts]


def _new_memories(options: Namespace, skipped: Skipped) -> list[Memory]:
    """Return the memories that are new or edited. It asks no server."""
    memories = []
    for host in [] if options.memories is False else _chosen_hosts(options, "memory_files"):
        read_all: MemoryReader = host.load("memory_files").read_all
        memories += [each for each in read_all(skipped) if _is_recent(options, each.modified_at)]
    seen = {record["seen"] for record in read_state(client_path(_MEMORY_RECORDS)).values()}
    return [memory for memory in memories if _fingerprint(memory) not in seen]


def _is_recent(options: Namespace, moment: datetime) -> bool:
    return not options.since or moment.astimezone().date() >= options.since


@cache
def _workspace(folder: str) -> Workspace | None:
    is_valid = os.path.isabs(folder) and "\0" not in folder
    return find_workspace(folder, os.getcwd()) if is_valid else None


def _sessions(options: Namespace, skipped: Skipped) -> Iterator[_Session]:
    for host in _chosen_hosts(options, "transcripts"):
        read_all: TranscriptReader = host.load("transcripts").read_all
        for transcript in read_all(lambda folder: _workspace(folder) is not None, skipped):
            parts: dict[tuple[str, str], _Session] = {}
            for entry in transcript:
                if workspace := _workspace(entry.folder):
                    key = (entry.session_id, workspace.root)
                    parts.setdefault(key, _Session(host.name, workspace, [])).entries.append(entry)
            yield from (part for part in parts.values() if _is_recent(options, part.entries[-1].at))


def _count_sessions(options: Namespace, skipped: Skipped) -> list[dict[str, Any]]:
    # By session, since two forks may each hold a part of an original that is gone.
    days: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for number, (host, workspace, entries) in enumerate(_sessions(options, skipped), 1):
        terminal.show_progress(f"Found {counted(number, 'session')}")
        day = entries[-1].at.astimezone().date().isoformat()
        days[host, workspace.root, str(workspace.connection)][entries[0].session_id] = day
    terminal.show_progress("")
    return [
        {"host": host, "folder": folder, "brain": brain, "sessions": len(each)}
        | {"first": min(each.values()), "last": max(each.values())}
        for (host, folder, brain), each in days.items()
    ]


def _send_all(options: Namespace, total: int) -> Counter[str]:
    counts, flushed = Counter[str](), set()
    for position, session in enumerate(_sessions(options, {}), 1):
        number = min(position, total)
        connection = session.workspace.connection
        # The server can only leave out what hooks have captured once it has those events.
        if connection not in flushed and (problem := flush_connection(connection)):
            raise RecollectError("queue", f"The queue must be uploaded first. {problem}")
        flushed.add(connection)
        terminal.show_progress(f"Sending session {number} of {total}")
        if not sys.stderr.isatty() and (number % 50 == 0 or number == total):
            tell(f"Sending session {number} of {total}")
        _send(session, counts)
    terminal.show_progress("")
    return counts


def _send(session: _Session, counts: Counter[str]) -> None:
    host, workspace, entries = session
    described = workspace.describe_session(host, entries[0].session_id, refresh=False)
    # Today's branch and environment say nothing about that session's.
    described |= {"branch": entries[0].branch[:200] or None, "environment": None, "unmerged": False}
    for batch in _batches(_events(entries)):
        answer = _post(workspace, {"session": described, "events": batch, "backfill": True})
        counts.update(imported=answer["accepted"], known=answer["duplicates"])
        for rejection in answer["rejected"]:
            counts["rejected"] += 1
            tell(f"An event of session {described['id']} was rejected: {rejection['reason']}")


def _post(workspace: Workspace, payload: object) -> dict[str, Any]:
    post = partial(post_as_agent, workspace.connection, "plugin/capture", payload)
    return retry_on_429(lambda left: post(timeout=left), _REQUEST_SECONDS)


def _events(entries: list[Entry]) -> Iterator[Event]:
    """Yield the events, each at its own time, since the server tracks a session by time."""
    at = datetime.min.replace(tzinfo=UTC)
    for entry in entries:
        workspace = _workspace(entry.folder)
        if workspace and (event := capture(entry.activity, workspace)):
            at = max(entry.at, at + _TICK)
            event.pop("commit", None)
            event_id = digest(entry.row_id.encode(errors="replace"))
            yield {"id": event_id, "at": at.isoformat(), **event}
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


def _import_memories(memories: list[Memory]) -> Counter[str]:
    """Send the memories, and count how many were imported, known and rejected."""
    counts, records = Counter[str](), read_state(client_path(_MEMORY_RECORDS))
    stored: dict[Connection, dict[str, dict[str, Any]]] = {}
    for memory in memories:
        connection = memory.workspace.connection
        if connection not in stored:
            claims = list_as_agent(connection, "memory.list", personal=True)
            stored[connection] = {claim["id"]: claim for claim in claims}
        record = records.get(_key(memory), {})
        try:
            outcome, record = _import(memory, record, stored[connection])
        except RecollectError as error:
            if error.status not in (400, 409):
                raise
            tell(f"{memory.path} was rejected: {error}")
            counts["rejected"] += 1
            continue
        counts[outcome] += 1
        records[_key(memory)] = record | {"seen": _fingerprint(memory)}
        write_state(client_path(_MEMORY_RECORDS), records)
    return counts


def _import(
    memory: Memory, record: dict[str, str], claims: dict[str, dict[str, Any]]
) -> tuple[str, dict[str, str]]:
    """Return the outcome, and the memory's new record."""
    sent = file_key(memory.text)
    if record:
        old = claims.get(record["id"])
        if not (old and old["status"] in _REPLACEABLE and file_key(old["text"]) == record["sent"]):
            return "known", record
    # The server would learn a forgotten claim again, and another machine may have sent this one.
    for claim in claims.values():
        is_same = claim["text"] == memory.text and claim["repository"] in (memory.repository, None)
        if is_same and not (record and claim["status"] == "superseded"):
            return "known", {"id": claim["id"], "sent": sent}
    answer = call_as_agent(
        memory.workspace.connection,
        "memory.contribute",
        personal=True,
        repository=memory.repository,
        kind=memory.kind,
        text=memory.text,
        applies_when=memory.applies_when,
        valid_from=memory.modified_at.isoformat(),
        replaces=record.get("id"),
    )
    return "imported" if answer["new"] else "known", {"id": answer["id"], "sent": sent}


def _fingerprint(memory: Memory) -> str:
    return file_key(memory.workspace.connection.url, memory.repository, memory.text)


def _key(memory: Memory) -> str:
    return file_key(memory.workspace.connection.url, memory.project, memory.path.name, memory.part)
