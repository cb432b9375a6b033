"""The one event model that every host's adapter speaks, and how an event becomes a passage."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from brains.shapes import LongText, Moment
from memory.models import Origin, Passage
from recollect_client._authorship import AGENT, HOST, USER, split_prompt
from recollect_client._redaction import WITHHELD, is_credential_path, scrub_and_clip
from recollect_client._shell import runs_recollect, touches_credentials

TEXT_CHARACTERS = 16_000
_TARGET_CHARACTERS = 4_000

_OWN_TOOL = re.compile(r"(?:^|_)recollect(?:[_:]|$)")
_FETCHING_COMMAND = re.compile(
    r"(?:^|[;&|(`]\s*)(?:sudo\s+)?(?:curl|wget|https?|xh|lynx|w3m|gh\s+(?:api|issue|pr\s+view))\s",
    re.MULTILINE,
)
_LOOPBACK = re.compile(r"\b(?:localhost|127\.0\.0\.1)(?![\w.-])|\[::1\]")
_REMOTE_ADDRESS = re.compile(r"https?://(?!(?:localhost|127\.0\.0\.1|\[::1\])(?![\w.-]))")


class Event(BaseModel):
    """Unknown fields are ignored, because a client may be newer than its server."""

    id: str = Field(min_length=1, max_length=64)
    at: Moment
    kind: Literal["prompt", "reply", "command", "edit", "read", "tool", "session_end"]
    text: LongText = ""
    command: LongText = ""
    path: LongText = ""
    before: LongText = ""
    after: LongText = ""
    tool: LongText = ""
    input: LongText = ""
    line: int | None = Field(None, ge=1, lt=2**31, description="Where `after` now begins.")
    copies: int = Field(1, ge=1, le=1000, description="How often `after` stands in the file.")
    commit: str = Field("", pattern=r"^[0-9a-f]{0,64}$")
    ok: bool | None = None
    remote: bool = False
    interim: bool = Field(False, description="True for a reply that does not end its turn.")

    @property
    def ends_turn(self) -> bool:
        return self.kind in ("reply", "session_end") and not self.interim


def by_author(event: Event) -> list[Event]:
    """Split a prompt into the user's words, the agent's text and the host's notices.

    The client does this first. The server does not count on that, as with redaction.
    """
    if event.kind != "prompt":
        return [event]
    kinds: dict[str, dict[str, object]] = {
        USER: {},
        AGENT: {"kind": "reply", "interim": True},
        HOST: {"kind": "tool", "tool": HOST},
    }
    return [
        event.model_copy(
            update={"id": f"{number}{event.id}"[:64] if number else event.id, "text": text}
            | kinds[author]
        )
        for number, (author, text) in enumerate(split_prompt(event.text))
    ]


def to_passage(event: Event) -> Passage | None:
    """Scrub an event again, whatever the client did. Nothing comes of one with no evidence."""
    if event.kind == "session_end" or _is_our_own(event):
        return None
    target = _scrub(event.command or event.path or event.tool, _TARGET_CHARACTERS)
    text = _render(event, target)
    if not text:
        return None
    return Passage(
        kind=event.kind,
        origin=_origin(event),
        text=text,
        target=target,
        succeeded=event.ok,
        event_id=event.id,
        at=event.at,
        line=event.line,
        copies=event.copies,
        commit=event.commit,
    )


def command_output(passage: Passage) -> str:
    return passage.text.removeprefix(f"$ {passage.target}").lstrip("\n")


def edited_lines(passage: Passage) -> tuple[list[str], list[str]]:
    """The lines that an edit removed, and those that it added."""
    lines = passage.text.split("\n")[1:]
    return (
        [line[2:] for line in lines if line.startswith("- ")],
        [line[2:] for line in lines if line.startswith("+ ")],
    )


def _render(event: Event, target: str) -> str:
    if event.kind in ("prompt", "reply"):
        return _scrub(event.text)
    if not target:
        return ""
    if event.kind == "read":
        # Only the lines that a claim quotes are sent, and only when it is contributed.
        lines = "" if is_credential_path(event.path) else _scrub(event.text, _TARGET_CHARACTERS)
        return f"Read {target}\n{lines}".rstrip()
    if event.kind == "edit":
        return f"Edited {target}\n{_diff(event)}".rstrip()
    arguments = target if event.kind == "command" else _scrub(event.input, _TARGET_CHARACTERS)
    output = WITHHELD if touches_credentials(arguments) else _scrub(event.text)
    if event.kind == "command":
        return f"$ {target}\n{output}".rstrip()
    return f"{target} {arguments}\n{output}".rstrip()


def _diff(event: Event) -> str:
    if is_credential_path(event.path):
        return WITHHELD
    sides = (("-", event.before), ("+", event.after))
    return "\n".join(
        f"{sign} {line}"
        for sign, text in sides
        for line in scrub_and_clip(text, _TARGET_CHARACTERS).splitlines()
    )


def _origin(event: Event) -> Origin:
    if event.kind == "prompt":
        return Origin.USER
    if event.remote or _fetches_from_outside(event.command):
        return Origin.OUTSIDE
    # Other tools include subagents, whose results are only a model's words.
    return Origin.AGENT if event.kind in ("reply", "tool") else Origin.LOCAL


def _fetches_from_outside(command: str) -> bool:
    if not _FETCHING_COMMAND.search(command):
        return False
    return bool(_REMOTE_ADDRESS.search(command)) or not _LOOPBACK.search(command)


def _is_our_own(event: Event) -> bool:
    return bool(_OWN_TOOL.search(event.tool) or runs_recollect(event.command))


def _scrub(text: str, limit: int = TEXT_CHARACTERS) -> str:
    return scrub_and_clip(text, limit).strip()
