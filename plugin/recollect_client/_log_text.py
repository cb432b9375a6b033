"""An entry of the server's or the client's log, as a person reads it."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from recollect_client._terminal import printable

SERVER_LOG = ("logs", "server.jsonl")
LEVELS = ("info", "warning", "error")


def entry_text(entry: dict[str, Any]) -> str:
    moment = datetime.fromisoformat(entry["time"]).astimezone().strftime("%Y-%m-%d %H:%M:%S")
    parts = [moment, f"{entry['level']:<7}", entry.get("process"), *_what_happened(entry)]
    if "duration_ms" in entry:
        parts.append(f"{entry['duration_ms']} ms")
    if "request_id" in entry:
        parts.append(f"[{entry['request_id']}]")
    lines = [" ".join(str(part) for part in parts if part), *_failure(entry.get("error"), "")]
    # So that no text can pass for an entry of its own.
    return printable("\n    ".join(line.replace("\n", " ") for line in lines))


def _what_happened(entry: dict[str, Any]) -> list[object]:
    if "status" in entry:
        name = entry.get("operation") or entry.get("route") or "(no route)"
        return [entry.get("method"), name, entry["status"]]
    if "job" in entry:
        return [entry["job"], entry.get("outcome")]
    return [entry["message"]]


def _failure(error: object, lead: str) -> Iterator[str]:
    if isinstance(error, dict):
        yield lead + ": ".join(str(error[key]) for key in ("type", "detail") if key in error)
        yield from (f"  {frame}" for frame in error.get("frames", ()))
        yield from _failure(error.get("cause"), "caused by ")
