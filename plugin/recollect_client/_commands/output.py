"""Print results for a person, or with --json for a script."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import Any

from recollect_client._shared.terminal import show, show_json, tell

_SHORT_ID_CHARACTERS = 8


def show_result(options: Namespace, result: object, text: str) -> None:
    if options.json:
        show_json(result)
    else:
        show(text)


def report(options: Namespace, line: str) -> None:
    """Print a line of progress. With --json it goes to stderr, so that stdout is only JSON."""
    (tell if options.json else show)(line)


def show_claims(
    options: Namespace, claims: Sequence[Mapping[str, Any]], if_none: str = "No claim was changed."
) -> None:
    show_result(options, {"items": claims}, "\n".join(map(claim_summary, claims)) or if_none)


def short_id(item_id: str) -> str:
    """Shorten a claim's id, or a passage's `source:position`."""
    key, colon, position = item_id.partition(":")
    return key[:_SHORT_ID_CHARACTERS] + colon + position


def claim_summary(claim: Mapping[str, Any]) -> str:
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
        *claim.get("page_marks", []),
    ]
    return [" ".join(mark.split()) for mark in found if mark]


def claim_details(claim: Mapping[str, Any]) -> str:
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
    """Label a text, and indent its every line so that none can pass for a label or a claim."""
    margin = f"  {label:<13}"
    return margin + text.replace("\n", "\n" + " " * len(margin))
