"""Moving claims up or down a ranking by what their readers have said of them."""

import math
from collections.abc import Sequence

from memory.recall.pool import Candidate

# On the scale of a cosine: enough to order close matches, and no more.
_LARGEST_SHIFT = 0.05
_VOTES_SCALE = 2


def apply_feedback(pool: Sequence[Candidate]) -> None:
    """Shift the scores. Call it after the cuts, so that no verdict makes a claim irrelevant."""
    shifts = {
        each.entry_id: _LARGEST_SHIFT * math.tanh(each.votes / _VOTES_SCALE)
        for each in pool
        if each.votes
    }
    for each in pool if shifts else ():
        # A passage that a claim mostly quotes sinks with it, or it would take the claim's place.
        quoting = [shifts.get(entry_id, 0.0) for entry_id, most in each.cited_by.items() if most]
        if shift := shifts.get(each.entry_id) or min([0.0, *quoting]):
            each.scores["feedback"] = shift
            each.total += shift
