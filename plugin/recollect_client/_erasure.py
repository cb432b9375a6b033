"""`recollect erase`: count what would go, ask, and erase."""

import getpass
import sys
from argparse import Namespace
from typing import Any

from recollect_client._callers import Person
from recollect_client._errors import RecollectError
from recollect_client._terminal import can_ask, confirm, counted, show, show_json, tell

_OPERATIONS = {"claim": "memory.erase", "source": "source.erase", "text": "memory.erase_text"}


def erase(options: Namespace) -> None:
    if options.target == "text" and options.stray:
        raise RecollectError(
            "usage",
            "Give the text at the prompt or on stdin, not as an argument. "
            "Your shell's history may now hold it, so remove it there too.",
        )
    person = Person()
    operation = _OPERATIONS[options.target]
    subject = {"text": _read_text()} if options.target == "text" else {"id": options.id}

    answer = person.call(operation, **subject, preview=True)
    summary = f"Erasing this from {person.connection} would remove or change: {_counts(answer)}."
    for match in answer.get("matches", ()):
        # The text itself was typed unseen, and stays off the screen.
        around = " ".join(f"{match['before']}[…]{match['after']}".split())
        tell(f"  {match['kind']}: {around}")
    if answer.get("in_personal_brain"):
        tell("It also occurs in your personal Brain. Erase it there too, in the portal.")
    if not options.preview:
        tell(summary)
        if not options.yes:
            _ask_to_go_on()
        answer = person.call(operation, **subject)
        summary = f"Erased. Removed or changed: {_counts(answer)}."
    if options.json:
        show_json(answer)
    else:
        show(summary)


def _read_text() -> str:
    try:
        text = getpass.getpass("Text to erase (hidden): ") if can_ask() else sys.stdin.read()
    except EOFError:
        text = ""
    if not text.strip():
        raise RecollectError("usage", "No text was given. Type it at the prompt, or pipe it in.")
    return text.strip()


def _ask_to_go_on() -> None:
    if not can_ask():
        raise RecollectError(
            "unconfirmed", "Nothing was erased: there is no terminal to ask on. Pass --yes."
        )
    if not confirm("This cannot be undone. Erase?"):
        raise RecollectError("unconfirmed", "Nothing was erased.")


def _counts(answer: dict[str, Any]) -> str:
    counts = [
        counted(count, name.removesuffix("s"))
        for name, count in answer.items()
        if count and type(count) is int
    ]
    return ", ".join(counts) or "nothing that you can read"
