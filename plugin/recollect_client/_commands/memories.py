"""Store the notes of a host's memory files as personal claims, each once.

A file on this machine records which claim each memory became. An edited memory then replaces its
claim, and a claim that was dropped, corrected or erased is left so.
"""

from collections import Counter
from typing import Any

from recollect_client._hosts.readers import Memory
from recollect_client._local.callers import call_as_agent, list_as_agent
from recollect_client._local.connections import Connection
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import client_path, file_key, read_state, write_state
from recollect_client._shared.terminal import tell

_RECORDS = "imported-memories.json"
_REPLACEABLE = ("active", "unverified", "held")


def not_yet_imported(memories: list[Memory]) -> list[Memory]:
    """Return the memories that are new or edited. It asks no server."""
    seen = {record["seen"] for record in read_state(client_path(_RECORDS)).values()}
    return [memory for memory in memories if _fingerprint(memory) not in seen]


def import_memories(memories: list[Memory]) -> Counter[str]:
    """Send the memories, and count how many were imported, known and rejected."""
    counts, records = Counter[str](), read_state(client_path(_RECORDS))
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
        write_state(client_path(_RECORDS), records)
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
