"""Tell who wrote each part of a prompt. Hosts send text in the user's role that no person typed.

The server splits prompts too, since any program may upload them.
"""

import re
from typing import NamedTuple

USER, AGENT, HOST = "user", "agent", "host"

_PLAN = "Implement the following plan:"
_SUMMARY = "This session is being continued from "
_IDE_CONTEXT, _IDE_REQUEST = "# Context from my IDE setup:", "## My request for Codex:"
# The host closes a notice with lines of its own, outside the tag.
_NOTICE = re.compile(r"<(?:task-notification|teammate-message|system_notification)\b")
# These show the user's screen, shell or files, which may hold anything, or repeat what a hook or a
# command has added. They are not even kept.
_SURROUNDINGS = re.compile(
    r"<(system[-_]reminder|ide_\w+|local-command-\w+|bash-\w+|command-message"
    r"|user-prompt-submit-hook|hook_prompt|hook_context|session_context|state_snapshot"
    r"|recollect-checkpoint|recollect-command)\b.*?(?:</\1>|\Z)"
    r"|\[Request interrupted[^\]]*\]|\n--- Content from referenced files ---.*",
    re.S,
)


class Span(NamedTuple):
    author: str
    text: str


def split_prompt(prompt: str) -> list[Span]:
    """Return the parts of a prompt that are worth keeping, each with its author."""
    text = without_surroundings(prompt)
    if _IDE_CONTEXT in text:
        before, _, context = text.partition(_IDE_CONTEXT)
        text = before + (context.rpartition(_IDE_REQUEST)[2] if _IDE_REQUEST in context else "")
        text = text.strip()
    if text.lstrip().startswith((_PLAN, _SUMMARY)):
        spans = [Span(AGENT, text)]
    elif notice := _NOTICE.search(text):
        spans = [Span(USER, text[: notice.start()]), Span(HOST, text[notice.start() :])]
    else:
        spans = [Span(USER, text)]
    return [span for span in spans if span.text.strip()]


def without_surroundings(text: str) -> str:
    """Remove what a host wraps around a prompt or a tool's result."""
    rest, count = _SURROUNDINGS.subn("", text)
    return rest.strip() if count else text
