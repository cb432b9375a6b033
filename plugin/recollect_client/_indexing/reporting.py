"""What the indexing commands tell their user."""

from collections import Counter, defaultdict
from textwrap import shorten
from typing import Any

from recollect_client._callers import Contributor
from recollect_client._terminal import counted, show, tell

_NAMES_SHOWN = 5
_CLAIM_WIDTH = 100


def show_skipped(skipped: dict[str, str], counts: dict[str, int] | None = None) -> None:
    """Grouped by reason. `counts` says how many there are, where only some are named."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for path, reason in skipped.items():
        by_reason[reason].append(path)
    for reason, count in (counts or {r: len(paths) for r, paths in by_reason.items()}).items():
        show(f"  Skipped {counted(count, 'file')}. {reason}")
        names = by_reason[reason][:_NAMES_SHOWN]
        for name in names:
            show(f"    {name}")
        if names and count > len(names):
            show(f"    and {count - len(names)} more")


def show_kinds(kinds: Counter[str], files: int) -> None:
    parts = [counted(count, kind) for kind, count in kinds.most_common()]
    if others := files - kinds.total():
        parts.append(f"the path alone of {counted(others, 'file')}")
    if parts:
        show(f"  It holds {', '.join(parts)}.")


def show_claims(finished: dict[str, Any]) -> None:
    if learned := finished["learned"]:
        show(f"  Learned {counted(learned, 'claim')}.")
        claims = finished.get("claims", [])
        for claim in claims:
            show(f"    {claim['kind']}: {shorten(claim['text'], _CLAIM_WIDTH, placeholder=' …')}")
        if claims and learned > len(claims):
            show(f"    and {learned - len(claims)} more")
    if count := finished["to_review"]:
        show(f"  Sent {counted(count, 'outdated claim')} to review.")


def note_if_agent(brain: Contributor) -> None:
    if brain.is_agent and brain.slug != "personal":
        tell(
            "This ran with the agents' token, so what is learned from it stays unverified. "
            "To vouch for it, run `recollect login` and repeat the command."
        )
