"""`recollect remember`, `recall`, `show`, `list`, `update`, `forget` and `feedback`.

`recollect review`, and the commands that decide about claims.

`recollect erase`: count what would go, ask, and erase.

Claims as a terminal shows them.
"""

import getpass
import sys
from argparse import Namespace
from collections.abc import Mapping
from itertools import islice
from typing import Any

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

Claim = dict[str, Any]

_PAGE_SIZE = 200

_OPERATIONS = {"claim": "memory.erase", "source": "source.erase", "text": "memory.erase_text"}

_SHORT_ID_CHARACTERS = 8


def run_remember(options: Namespace) -> None:
    named = {"repository": options.repository, "environment": options.environment}
    stored = _client(options).remember(
        _text(options),
        kind=options.kind,
        personal=options.personal,
        **(named if options.personal else {}),
    )
    _report(stored, options)


def run_update(options: Namespace) -> None:
    _report(_client(options).update(options.id, _text(options)), options)


def run_recall(options: Namespace) -> None:
    # The budget is for an agent's context, and a person has asked for a number of items.
    answer = _client(options).recall(
        _text(options), limit=options.limit, as_of=options.as_of, budget_bytes=1_000_000
    )
    if workspace := find_workspace("."):
        mark_outdated(dict(answer), workspace)
    if options.json:
        show_json(answer)
        return
    show("\n\n".join(map(_item_text, answer["items"])) or "Nothing matches.")
    if answer["omitted"]:
        tell(f"\n{answer['omitted']} more. Raise --limit, or narrow the query.")


def run_show(options: Namespace) -> None:
    client = _client(options)
    source, is_passage, position = options.id.partition(":")
    if is_passage:
        answer = client.call("source.inspect", id=source, start=position, limit=1)
        fields = [
            ("Source", answer["title"]),
            *(("Passage", p["text"]) for p in answer["passages"]),
        ]
        text = "\n".join(
            [short_id(options.id), *(field(*each) for each in fields), field("Link", answer["url"])]
        )
    else:
        answer = dict(client.show(options.id))
        text = f"{summary(answer)}\n{details(answer)}"
    if options.json:
        show_json(answer)
    else:
        show(text)


def run_list(options: Namespace) -> None:
    listing = _client(options).list(status=options.status, kind=options.kind)
    claims = list(islice(listing, options.limit))
    if options.json:
        show_json({"items": claims})
        return
    show("\n".join(map(summary, claims)) or "There are no such claims.")
    if next(listing, None):
        tell("There are more. Raise --limit to see them.")


def run_forget(options: Namespace) -> None:
    client, forgotten = _client(options), []
    try:
        for claim_id in dict.fromkeys(options.ids):
            forgotten.append(client.forget(claim_id))
    finally:
        if forgotten and options.json:
            show_json({"items": forgotten})
        elif forgotten:
            show("\n".join(map(summary, forgotten)))


def run_feedback(options: Namespace) -> None:
    claim = _client(options).feedback(options.id, options.verdict, reason=options.reason)
    if options.json:
        show_json(claim)
        return
    show(summary(claim))
    if options.verdict != "helped" and claim["status"] in ("active", "unverified"):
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
        lines += [
            field("Source", item["title"] or ""),
            field("Passage", clip(item["text"], _PASSAGE_CHARACTERS)),
        ]
    else:
        lines.append(field("Claim", item["text"]))
    return "\n".join([*lines, field("Link", item["url"])])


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
    _report_curation(answer["items"], options)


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
            _report_curation(accepted, options)


def withdraw(options: Namespace) -> None:
    origins = {"source": options.source, "device": options.device}
    if sum(map(bool, [options.ids, *origins.values()])) != 1:
        raise RecollectError("usage", "Give one of these: the claims' ids, --source or --device.")
    if options.ids:
        decide(options)
    else:
        answer = Person().call("memory.withdraw_learned", **origins, reason=options.reason)
        _report_curation(answer["items"], options)


def correct(options: Namespace) -> None:
    claim = Person().call("memory.correct", id=options.id, text=options.text, reason=options.reason)
    _report_curation([claim], options)


def _report_curation(claims: list[Claim], options: Namespace) -> None:
    if options.json:
        show_json({"items": claims})
    else:
        show("\n".join(map(summary, claims)) or "No claim was changed.")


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


def short_id(item_id: str) -> str:
    """Shorten a claim's id, or a passage's `source:position`."""
    key, colon, position = item_id.partition(":")
    return key[:_SHORT_ID_CHARACTERS] + colon + position


def summary(claim: Mapping[str, Any]) -> str:
    facts = [claim["status"], claim["pinned"] and "pinned", claim["kind"], f"by {claim['author']}"]
    facts += [claim["repository"], claim["environment"], *marks(claim)]
    heading = f"{short_id(claim['id'])}  {', '.join(filter(None, facts))}".replace("\n", " ")
    return f"{heading}\n{field('Claim', claim['text'])}"


def marks(claim: Mapping[str, Any]) -> list[str]:
    """Return what narrows a claim or a recalled item, or puts it in doubt."""
    found = [
        claim.get("folder") and f"only in {claim['folder']}/",
        claim.get("branch") and f"unmerged, on {claim['branch']}",
        (claim.get("disputed") or claim.get("challengers")) and "disputed",
    ]
    return [" ".join(mark.split()) for mark in found if mark]


def details(claim: Mapping[str, Any]) -> str:
    fields = [
        ("Applies when", claim.get("applies_when")),
        ("Files", ", ".join(claim.get("files", []))),
        ("Basis", claim.get("basis")),
        ("Reason", claim["reason"]),
    ]
    fields += [
        ("Quote", f"({citation['origin'] or 'not found'}) {citation['quote']}")
        for citation in claim["citations"]
    ]
    fields += [
        ("Contradicts", f"{short_id(rival['id'])}\n{rival['text']}")
        for rival in [*claim["conflicts"], *claim.get("challengers", ())]
    ]
    fields += [
        (given["verdict"].capitalize(), f"says {given['user']}. {given['reason'] or ''}".strip())
        for given in claim.get("feedback", [])
        if not given["dismissed"]
    ]
    fields.append(("Link", claim["url"]))
    return "\n".join(field(label, text) for label, text in fields if text)


def field(label: str, text: str) -> str:
    """Indent every line, so that a claim's text cannot pass for a label or for another claim."""
    margin = f"  {label:<13}"
    return margin + text.replace("\n", "\n" + " " * len(margin))
