"""Talk to a person. Questions and warnings go to stderr, so that stdout can be piped."""

import json
import re
import sys

# Control characters, and those that reorder a line. Agents and web pages write what is shown here.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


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
