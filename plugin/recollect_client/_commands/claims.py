"""`recollect remember`, `recall`, `show`, `list`, `update`, `forget` and `feedback`."""

import sys
from argparse import Namespace
from itertools import islice

from recollect_client._commands import output
from recollect_client._commands.output import field, marks, short_id, show_claims, show_result
from recollect_client._hook.outdated import mark_outdated
from recollect_client._local.autostart import start_and_wait
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import show, show_json, tell, warn
from recollect_client._shared.text import NOT_TEXT, clip, decode_text
from recollect_client.client import Client
from recollect_client.results import Item, Remembered

_PASSAGE_CHARACTERS = 500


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
