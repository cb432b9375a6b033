"""`recollect review`, and the commands that decide about claims."""

from argparse import Namespace
from typing import Any

from recollect_client._callers import Person
from recollect_client._claim_text import details, summary
from recollect_client._errors import RecollectError
from recollect_client._terminal import counted, show, show_json

Claim = dict[str, Any]

_PAGE_SIZE = 200


def review(options: Namespace) -> None:
    person = Person()
    question = {"unverified": options.unverified, "limit": _PAGE_SIZE}
    question |= {"retired": True} if options.retired else {}
    page = person.call("memory.review", **question)
    claims = page["items"]
    while page["next"]:
        page = person.call("memory.review", **question, cursor=page["next"])
        claims += page["items"]
    if options.json:
        show_json(page | {"items": claims})
        return
    for claim in claims:
        show(f"{summary(claim)}\n{details(claim)}\n")
    waiting, unverified = counted(page["waiting"], "claim"), page["unverified"]
    show(f"{waiting} to review in {person.connection}, and {unverified} unverified.")
    if retired := page.get("retired"):
        show(f"{counted(retired, 'claim')} of retired rules: `recollect review --retired`.")
    if claims:
        show("Decide with `recollect accept`, `correct`, `withdraw` or `dismiss`.")


def decide(options: Namespace) -> None:
    """Apply the command's action to all of its claims, or to none."""
    claims = [{"id": claim_id} for claim_id in dict.fromkeys(options.ids)]
    answer = Person().call(
        "memory.curate", action=options.action, claims=claims, reason=options.reason
    )
    _report(answer["items"], options)


def accept(options: Namespace) -> None:
    if not options.replace:
        decide(options)
        return
    # The server replaces for one claim at a time, so a failure can leave earlier ones accepted.
    person = Person()
    accepted: list[Claim] = []
    try:
        for claim_id in dict.fromkeys(options.ids):
            claim = person.call("memory.accept", id=claim_id, reason=options.reason, replace=True)
            accepted.append(claim)
    finally:
        if accepted:
            _report(accepted, options)


def withdraw(options: Namespace) -> None:
    origins = {"source": options.source, "device": options.device}
    if sum(map(bool, [options.ids, *origins.values()])) != 1:
        raise RecollectError("usage", "Give one of these: the claims' ids, --source or --device.")
    if options.ids:
        decide(options)
    else:
        answer = Person().call("memory.withdraw_learned", **origins, reason=options.reason)
        _report(answer["items"], options)


def correct(options: Namespace) -> None:
    claim = Person().call("memory.correct", id=options.id, text=options.text, reason=options.reason)
    _report([claim], options)


def _report(claims: list[Claim], options: Namespace) -> None:
    if options.json:
        show_json({"items": claims})
    else:
        show("\n".join(map(summary, claims)) or "No claim was changed.")
