"""The commands about claims: from `recollect remember` and `recall` to `review` and `erase`."""

import getpass
import sys
from argparse import Namespace
from itertools import islice
from typing import Any

from recollect_client._commands import output
from recollect_client._commands.output import field, marks, short_id, show_claims, show_result
from recollect_client._hook.outdated import mark_outdated
from recollect_client._local.autostart import start_and_wait
from recollect_client._local.callers import Person
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import can_ask, confirm, counted, show, show_json, tell, warn
from recollect_client._shared.text import NOT_TEXT, clip, decode_text
from recollect_client.client import Client
from recollect_client.results import Item, Remembered

_PASSAGE_CHARACTERS = 500

_PAGE_SIZE = 200
_ERASE_OPERATIONS = {"claim": "memory.erase", "source": "source.erase", "text": "memory.erase_text"}


def run_remember(options: Namespace) -> None:
    # The client leaves its own scope off a personal claim, so one that was asked for is passed.
    scope = {"repository": options.repository, "environment": options.environment}
    more = {"personal": True, **scope} if options.personal else {}
    _report(_client(options).remember(_text(options), kind=options.kind, **more), options)


def run_update(options: Namespace) -> None:
    _report(_client(options).update(options.id, _text(options)), options)


def run_recall(options: Namespace) -> None:
    # The budget is for an agent's context, and a person has asked for a number of items.
    answer = _client(options).recall(
        _text(options), limit=options.limit, as_of=options.as_of, budget_bytes=1_000_000
    )
    if workspace := find_workspace("."):
        mark_outdated(dict(answer), workspace)
    text = "\n\n".join(map(_item_text, answer["items"]))
    show_result(options, answer, text or "Nothing matches.")
    if answer["omitted"] and not options.json:
        tell(f"\n{answer['omitted']} more. Raise --limit, or narrow the query.")


def run_show(options: Namespace) -> None:
    client = _client(options)
    source, is_passage, position = options.id.partition(":")
    if is_passage:
        answer = client.call("source.inspect", id=source, start=position, limit=1)
        lines = [short_id(options.id), field("Source", answer["title"])]
        lines += [field("Passage", passage["text"]) for passage in answer["passages"]]
        show_result(options, answer, "\n".join([*lines, field("Link", answer["url"])]))
    else:
        claim = client.show(options.id)
        show_result(options, claim, f"{output.claim_summary(claim)}\n{output.claim_details(claim)}")


def run_list(options: Namespace) -> None:
    listing = _client(options).list(status=options.status, kind=options.kind)
    show_claims(options, list(islice(listing, options.limit)), if_none="There are no such claims.")
    if not options.json and next(listing, None):
        tell("There are more. Raise --limit to see them.")


def run_forget(options: Namespace) -> None:
    client, forgotten = _client(options), []
    try:
        for claim_id in dict.fromkeys(options.ids):
            forgotten.append(client.forget(claim_id))
    finally:
        if forgotten:
            show_claims(options, forgotten)


def run_feedback(options: Namespace) -> None:
    claim = _client(options).feedback(options.id, options.verdict, reason=options.reason)
    show_result(options, claim, output.claim_summary(claim))
    is_in_review = options.verdict != "helped" and claim["status"] in ("active", "unverified")
    if is_in_review and not options.json:
        tell("It is in Review now, and is still recalled until someone decides.")


def _client(options: Namespace) -> Client:
    client = Client.for_folder(brain=options.brain)
    start_and_wait(client.url)
    if "everywhere" in options:
        client.repository = None if options.everywhere else options.repository or client.repository
        client.environment = options.environment or client.environment
    return client


def _text(options: Namespace) -> str:
    text = decode_text(sys.stdin.buffer.read()) if options.text == ["-"] else " ".join(options.text)
    if text is None:
        raise RecollectError("usage", f"Stdin is not text. {NOT_TEXT}")
    return text


def _report(stored: Remembered, options: Namespace) -> None:
    if options.json:
        show_json(stored)
        return
    show(f"{short_id(stored['id'])}  {stored['status']}\n{field('Link', stored['url'])}")
    for warning in stored["warnings"]:
        warn(warning)
    if stored["status"] == "unverified":
        tell(
            "This ran with the agents' token, so only you recall it. To share it, run "
            f"`recollect accept {short_id(stored['id'])}`. "
            "After `recollect login` that is not needed."
        )
    elif stored["status"] == "held":
        tell(f"It waits for review. {stored['reason']}")


def _item_text(item: Item) -> str:
    facts = [item["kind"], item["status"] != "active" and item["status"], f"by {item['author']}"]
    facts += [item["at"][:10], item["possibly_outdated"] and "possibly outdated", *marks(item)]
    lines = [f"{short_id(item['id'])}  {', '.join(str(fact) for fact in facts if fact)}"]
    if item["kind"] == "passage":
        lines.append(field("Source", item["title"] or ""))
        lines.append(field("Passage", clip(item["text"], _PASSAGE_CHARACTERS)))
    else:
        lines.append(field("Claim", item["text"]))
    return "\n".join([*lines, field("Link", item["url"])])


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
        show(f"{output.claim_summary(claim)}\n{output.claim_details(claim)}\n")
    if options.retired and not page["retired"]:
        show("No claim of retired rules is left.")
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
