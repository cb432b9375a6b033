"""Print for a person. Questions and warnings go to stderr, so that stdout can be piped."""

import json
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from typing import Any

# Control characters, and those that reorder a line. Agents and web pages write what is shown here.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")

SERVER_LOG = ("logs", "server.jsonl")
LEVELS = ("info", "warning", "error")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda control: ascii(control[0])[1:-1], text)


def show(text: str) -> None:
    # Piped output on Windows, for one, has an encoding that lacks most characters.
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def tell(text: str) -> None:
    print(printable(text), file=sys.stderr)


def warn(text: str) -> None:
    tell(f"Warning: {text}")


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str) -> bool:
    print(printable(f"{question} [y/N] "), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def show_progress(text: str) -> None:
    """Rewrite one line, on a terminal only. An empty text clears it."""
    if sys.stderr.isatty():
        print(f"\r{text:<40}\r", end="", file=sys.stderr, flush=True)


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or f'{noun}s'}"


def format_log_entry(entry: dict[str, Any]) -> str:
    """Format an entry of the server's or the client's log."""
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
