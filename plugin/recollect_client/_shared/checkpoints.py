"""When to ask a session's own agent to save what lasts, and in which words.

`recollect learn` and the server's model get the same `INSTRUCTION`.
"""

import re
from typing import Any

from recollect_client._shared.events import Event

INSTRUCTION = """\
Keep only what a teammate's agent would need next month and could not read from the code, its \
comments or the repository's instruction files:
- decision: a design question that was settled, with the reason and the alternative turned down
- constraint: how the user wants things done here from now on
- investigation: a root cause that was confirmed and was not obvious, with its symptom
- note or procedure: a trap of this project, its tools or its environment, and the way around it
Test each one: name to yourself the mistake that a capable teammate, with today's code open, would \
still make without it. If there is none, or it would cost only minutes, drop the claim. That drops \
most choices between two workable designs, and most bugs that are fixed for good. Also leave out \
plans and progress, what is not confirmed yet, a request or goal for this task alone, one-off \
incidents and general programming knowledge. Often nothing qualifies, and three claims are the \
most. Lead with the lesson, and make it no wider than the session showed.
Each claim is one to three sentences that stand alone, name their component, and are in the \
user's language. Use only names, numbers and paths that occur in the session. Give `applies_when` \
(one line: the task or symptom for which it matters), `files` (paths from the repository's root), \
`standing` (true only if the user set a rule for all work here) and `evidence`: one to three \
short quotes, copied exactly from the user, the agent's replies or a command's output. For a \
decision or constraint, quote the user's own words too, however brief."""

# Added to a briefing.
REMINDER = (
    "<recollect-notice>When a decision, a correction, a root cause or a trap is settled, save "
    "it unasked with Recollect's memory.contribute.</recollect-notice>"
)
# The text with which a checkpoint continues the turn.
CHECKPOINT = (
    "<recollect-checkpoint>\n"
    "Recollect checkpoint, not from the user. Look back to the previous checkpoint, or to the "
    "session's start, and save what lasts for the team: call Recollect's memory.contribute, "
    "once for each claim.\n"
    f"{INSTRUCTION}\n"
    "If an answer says what to mend, send that claim once more. If work is left unfinished, "
    "call memory.handover too. Do nothing else, and end with one short line on what you "
    "saved.\n"
    "</recollect-checkpoint>"
)

# Matched against a prompt's words, in lower case and with one space between them.
_CORRECTION = re.compile(
    r"^(?:no+|nope|nah|wrong|wait|actually|not (?:quite|really|exactly))\b"
    r"|\b(?:instead|rather|don ?t|do not|never|always|we decided|from now on)\b"
)
_COMMITS = re.compile(r"\bgit(?: +-[Cc] +\S+)* +commit\b")
_CORRECTION_CHARACTERS = 1000
_TURNS_APART = 2
_LONGEST_STRETCH = 3
# A fix is hard-won after two failures, or after one and four more commands or edits.
_FAILURE_STEPS, _HARD_WON_STEPS = 4, 8

# The kinds of passage that are sent whole. The others are results, and are clipped.
UNCLIPPED_KINDS = ("prompt", "reply")
RESULT_CHARACTERS = 800


def is_correction(prompt: str) -> bool:
    """Return whether a prompt reads like a correction of the agent."""
    words = re.findall(r"\w+", prompt[:_CORRECTION_CHARACTERS].lower())
    return bool(_CORRECTION.search(" ".join(words)))


class Pace:
    """What has happened since a session's last checkpoint. `state` is kept between hooks.

    A correction, a commit or a hard-won fix makes one due. So do two signs that need no English:
    edits that follow a turn of talk, and three turns without a checkpoint.
    """

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state

    def note(self, event: Event) -> None:
        """Note a captured event."""
        state, kind = self.state, event["kind"]
        if kind == "prompt":
            # A session's first prompt has nothing to correct.
            self._cue(state.get("has_replied") and is_correction(event["text"]))
        elif kind == "edit":
            self._cue(state.get("only_talked"))
            state["has_edited"] = True
        elif kind == "command" and event["ok"]:
            is_hard_won = state.get("has_edited") and state.get("struggle", 0) >= _HARD_WON_STEPS
            self._cue(is_hard_won or _COMMITS.search(event["command"]))
        if kind == "command" and not event["ok"]:
            state["struggle"] = state.get("struggle", 0) + _FAILURE_STEPS
        elif kind in ("command", "edit") and state.get("struggle"):
            state["struggle"] += 1

    def note_save(self) -> None:
        self.state["has_saved"] = True

    def end_turn(self) -> bool:
        """Count a finished turn, and return whether a checkpoint is due after it."""
        state = self.state
        turns = state.get("turns", 0) + 1
        has_rested = turns >= _TURNS_APART or not state.get("has_looked_back")
        is_due = has_rested and (state.get("has_cue", False) or turns >= _LONGEST_STRETCH)
        has_saved, has_edited = state.pop("has_saved", False), state.pop("has_edited", False)
        state.update(turns=turns, has_replied=True, only_talked=not has_edited, struggle=0)
        if is_due or has_saved:
            state.update(turns=0, has_cue=False, has_looked_back=True)
        return bool(is_due and not has_saved)

    def _cue(self, sign: object) -> None:
        if sign:
            self.state["has_cue"] = True
