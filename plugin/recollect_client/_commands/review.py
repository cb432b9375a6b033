"""`recollect review`, the commands that decide about claims, and `recollect erase`."""

import getpass
import sys
from argparse import Namespace
from typing import Any

from recollect_client._commands.output import claim_details, claim_summary, show_claims, show_result
from recollect_client._local.callers import Person
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import can_ask, confirm, counted, show, show_json, tell

_PAGE_SIZE = 200
_ERASE_OPERATIONS = {"claim": "memory.erase", "source": "source.erase", "text": "memory.erase_text"}


def review(options: Namespace) -> None:
    person = Person()
    question = {"unverified": options.unverified, "retired": options.retired, "limit": _PAGE_SIZE}
    page = person.call("memory.review", **question)
    claims = page["items"]
    while page["next"]:
        page = person.call("memory.review", **question, cursor=page["next"])
        claims += page["items"]
    if options.json:
        show_json(page | {"items": claims})
        return
    for claim in claims:
        show(f"{claim_summary(claim)}\n{claim_details(claim)}\n")
    waiting, unverified = counted(page["waiting"], "claim"), page["unverified"]
    show(f"{waiting} to review in {person.connection}, and {unverified} unverified.")
    if retired := page["retired"]:
        show(f"{counted(retired, 'claim')} of retired rules: `recollect review --retired`.")
    if claims:
        show("Decide with `recollect accept`, `correct`, `withdraw` or `dismiss`.")


def decide(options: Namespace) -> None:
    """Apply the command's action to all of its claims, or to none."""
    claims = [{"id": claim_id} for claim_id in dict.fromkeys(options.ids)]
    answer = Person().call(
        "memory.curate", action=options.action, claims=claims, reason=options.reason
    )
    show_claims(options, answer["items"])


def accept(options: Namespace) -> None:
    if not options.replace:
        decide(options)
        return
    # The server replaces for one claim at a time, so a failure can leave earlier ones accepted.
    person, accepted = Person(), []
    try:
        for claim_id in dict.fromkeys(options.ids):
            claim = person.call("memory.accept", id=claim_id, reason=options.reason, replace=True)
            accepted.append(claim)
    finally:
        if accepted:
            show_claims(options, accepted)


def withdraw(options: Namespace) -> None:
    origins = {"source": options.source, "device": options.device}
    if sum(map(bool, [options.ids, *origins.values()])) != 1:
        raise RecollectError("usage", "Give one of these: the claims' ids, --source or --device.")
    if options.ids:
        decide(options)
    else:
        answer = Person().call("memory.withdraw_learned", **origins, reason=options.reason)
        show_claims(options, answer["items"])


def correct(options: Namespace) -> None:
    claim = Person().call("memory.correct", id=options.id, text=options.text, reason=options.reason)
    show_claims(options, [claim])


def erase(options: Namespace) -> None:
    """Count what would go, ask, and erase."""
    if options.target == "text" and options.stray:
        raise RecollectError(
            "usage",
            "Give the text at the prompt or on stdin, not as an argument. "
            "Your shell's history may now hold it, so remove it there too.",
        )
    person = Person()
    operation = _ERASE_OPERATIONS[options.target]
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
        if not (options.yes or can_ask()):
            message = "Nothing was erased: there is no terminal to ask on. Pass --yes."
            raise RecollectError("unconfirmed", message)
        if not (options.yes or confirm("This cannot be undone. Erase?")):
            raise RecollectError("unconfirmed", "Nothing was erased.")
        answer = person.call(operation, **subject)
        summary = f"Erased. Removed or changed: {_counts(answer)}."
    show_result(options, answer, summary)


def _read_text() -> str:
    try:
        text = getpass.getpass("Text to erase (hidden): ") if can_ask() else sys.stdin.read()
    except EOFError:
        text = ""
    if not text.strip():
        raise RecollectError("usage", "No text was given. Type it at the prompt, or pipe it in.")
    return text.strip()


def _counts(answer: dict[str, Any]) -> str:
    counts = [
        counted(count, name.removesuffix("s"))
        for name, count in answer.items()
        if count and type(count) is int
    ]
    return ", ".join(counts) or "nothing that you can read"
