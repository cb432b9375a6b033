"""Derive the fields that a claim or a snapshot of format version 1 lacks.

The migration and the import of an export both use this, so it takes plain values. Its lists of
kinds describe version 1, and must not follow `Claim.Kind`.
"""

import glob
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

from memory.language.cues import is_instruction, is_preference
from memory.learning.fixes import is_distinctive

# How version 1 began each reason that the server gave.
_CODES = {
    "A quote does not occur": "quote_not_found",
    "Its evidence does not mention": "detail_not_found",
    "It affirms what its evidence": "misstated",
    "It reverses an order": "misstated",
    "Its evidence gives that value": "misstated",
    "Its evidence only asks": "misstated",
    "It rests on outside content": "outside_content",
    "It rests only on what an agent": "no_evidence",
    "It says more than its quotes": "no_evidence",
    "It waits for the model": "awaiting_judgement",
    "The model found it unsupported": "judged_unsupported",
    "It seems to contradict": "contradiction",
    "It would replace a claim": "proposed_replacement",
    "Its source has changed": "source_changed",
    "What it rests on in": "code_changed",
    "A later value replaced it": "later_value",
    "An update replaced it": "replaced",
    "A reviewer chose a contradicting": "replaced",
    "It had been replaced": "replaced",
    "The claim that replaced it": "replacement_rejected",
}
_EVENTS = ("prompt", "reply", "command", "edit", "read", "tool")
_PLAIN_FIX = re.compile(r"failed with `+ ?(.+?) ?`+\. Fix: (?!edited)(?!.*; (?:in|ran|also) `)")


class StoredClaim(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def origin(self) -> str: ...
    @property
    def predicate(self) -> str: ...


class Quote(NamedTuple):
    kind: str
    origin: str
    text: str


def code_of(reason: str) -> str:
    """Return the reason code for a reason's text, or nothing for a person's own reason."""
    return next((code for opening, code in _CODES.items() if reason.startswith(opening)), "")


def derive_fields(claim: StoredClaim, quotes: Sequence[Quote]) -> dict[str, object]:
    """Return its `basis`, `standing` and `by_retired_rule`. `quotes` are those that founded it."""
    from_session = claim.origin == "rule" and any(quote.kind in _EVENTS for quote in quotes)
    is_rule = from_session and claim.kind == "constraint" and is_instruction(claim.text)
    return {
        "basis": _basis(claim, {quote.origin for quote in quotes}),
        "standing": is_rule,
        "by_retired_rule": from_session and not (is_rule or _is_still_learned(claim, quotes)),
    }


def derive_exclusions(trees: Any) -> None:
    """Give each snapshot the excludes that only its author's machine knew, from what it left out.

    Otherwise a teammate's session would send those files.
    """
    for tree in trees.exclude(repository=None):
        files = dict(tree.files.values_list("path", "digest"))
        sent = {up for path in files if files[path] != "excluded" for up in _steps(path)}
        left_out = (path for path in files if files[path] == "excluded")
        places = {next(up for up in _steps(path) if up not in sent) for path in left_out}
        for place in sorted(places):
            tree.repository.exclusions.get_or_create(
                user_id=tree.author_id, glob=glob.escape(place)[:500]
            )


def _basis(claim: StoredClaim, origins: set[str]) -> str:
    if claim.origin == "person":
        return "person"
    if claim.origin == "rule" and claim.kind in ("handover", "investigation"):
        return "finding"
    if origins & {"user", "document"}:
        return "person"
    is_ruling = claim.kind in ("decision", "constraint")
    return "result" if "local" in origins and not is_ruling else "finding"


def _is_still_learned(claim: StoredClaim, quotes: Sequence[Quote]) -> bool:
    """Return whether today's rules would have made this claim too."""
    if claim.kind in ("handover", "investigation"):
        return False
    if claim.kind == "fix":
        fix = _PLAIN_FIX.search(claim.text)
        return bool(fix and is_distinctive(fix[1]))
    # The quote of a request to remember is longer than the claim, since it holds the request.
    was_requested = any(len(quote.text.rstrip(" ,;?")) > len(claim.text) for quote in quotes)
    is_about_the_user = bool(claim.predicate) or is_preference(claim.text)
    return was_requested or claim.kind == "note" or is_about_the_user or is_instruction(claim.text)


def _steps(path: str) -> list[str]:
    """Return the folders above a file, outermost first, and then the file."""
    return list(accumulate(path.split("/"), "{}/{}".format))
