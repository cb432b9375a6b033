"""What the indexing commands tell their user."""

from collections import defaultdict
from typing import Any

from recollect_client._callers import Contributor
from recollect_client._terminal import counted, show, tell

_NAMES_SHOWN = 5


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


def show_claims(finished: dict[str, Any]) -> None:
    if finished["learned"]:
        show(f"  Learned {counted(finished['learned'], 'claim')}.")
    if count := finished["to_review"]:
        show(f"  Sent {counted(count, 'outdated claim')} to review.")


def note_if_agent(brain: Contributor) -> None:
    if brain.is_agent and brain.slug != "personal":
        tell(
            "This ran with the agents' token, so what is learned from it stays unverified. "
            "To vouch for it, run `recollect login` and repeat the command."
        )
