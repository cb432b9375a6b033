"""Whether the code that a claim rests on is still there. It may move, and be formatted anew."""

from recollect_client._typing import Any

OUTDATED_MARK = " (possibly outdated: its code has changed)"


def is_comparable(text: str) -> bool:
    """No file holds what redaction has put in the place of a secret."""
    return "[redacted" not in text and "[withheld" not in text


def still_holds(anchor: dict[str, Any], content: str | None) -> bool:
    """`content` is None for a file that is gone."""
    if content is None:
        return False
    if not anchor["text"].strip():
        return True
    if anchor["whole_lines"]:
        if len(starts_of(anchor["text"], content)) >= anchor["copies"]:
            return True
    elif f" {_tokens(anchor['text'])} " in f" {_tokens(content)} ":
        return True
    from recollect_client._formatting import count_reformatted

    found = count_reformatted(anchor["text"], content, whole_lines=anchor["whole_lines"])
    return bool(found >= anchor["copies"])


def starts_of(text: str, content: str) -> list[int]:
    """The first line of each place that has the text's lines in order, others between allowed."""
    wanted = list(filter(None, map(_squeezed, text.split("\n"))))
    starts, start, matched = [], 0, 0
    for number, line in enumerate(map(_squeezed, content.split("\n")) if wanted else (), 1):
        if line == wanted[matched]:
            start, matched = start if matched else number, matched + 1
        elif matched == 1 and line == wanted[0]:
            start = number
        if matched == len(wanted):
            starts.append(start)
            matched = 0
    return starts


def _squeezed(line: str) -> str:
    return "".join(line.split())


def _tokens(text: str) -> str:
    import re

    return " ".join(re.findall(r"\w+|\S", text))
