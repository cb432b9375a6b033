"""Check whether the code that a claim rests on is still there, even if moved or reformatted."""

import re
from typing import Any

OUTDATED_MARK = " (possibly outdated: its code has changed)"

_TOKEN = re.compile(r"\w+|\S|\n")
_OPTIONAL = re.compile(r"(?m);[ \t\r]*$|\\\r?\n|,(?=\s*[)\]}])")
# A bracket after one of these only groups, so a formatter adds it to wrap a long line.
_BEFORE_A_GROUP = frozenset(
    {"=", ">", ",", ":", "return", "if", "elif", "while", "import", "assert", "with", "in", "yield"}
)
_LINE_START, _ITEM_START = r"(?<=\n )", r"(?<=[\n(\[{,] )"
_LINE_END, _ITEM_END = r"(?= \n (?![.+*|&?] [^\n]))", r"(?= [\n,)\]}])"


def is_comparable(text: str) -> bool:
    """Return whether a file could hold the text, which it cannot once a secret was redacted."""
    return "[redacted" not in text and "[withheld" not in text


def still_holds(anchor: dict[str, Any], content: str | None) -> bool:
    """Return whether the anchor's text is in `content`, which is None for a file that is gone."""
    if content is None:
        return False
    if not anchor["text"].strip():
        return True
    if anchor["whole_lines"]:
        if len(starts_of(anchor["text"], content)) >= anchor["copies"]:
            return True
    elif f" {_tokens(anchor['text'])} " in f" {_tokens(content)} ":
        return True

    found = _count_reformatted(anchor["text"], content, whole_lines=anchor["whole_lines"])
    return bool(found >= anchor["copies"])


def starts_of(text: str, content: str) -> list[int]:
    """Return the first line of each place that has the text's lines in order, gaps allowed."""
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
    return " ".join(re.findall(r"\w+|\S", text))


def _count_reformatted(text: str, content: str, *, whole_lines: bool) -> int:
    """Return how often the text stands in the content: in one piece, or else each of its lines."""
    haystack = " ".join(["\n", *_essential_tokens(content), "\n "])

    def count(piece: str) -> int:
        ending = piece.rstrip()[-1]
        tokens = _essential_tokens(piece.rstrip().removesuffix(","))
        body = r" (?:\n )?".join(re.escape(token) for token in tokens if token != "\n")
        if not whole_lines or ending in "([{":
            start, end = _LINE_START if whole_lines else " ", " "
        else:
            # An argument need not keep a line to itself.
            start, end = (_ITEM_START, _ITEM_END) if ending == "," else (_LINE_START, _LINE_END)
        return len(re.findall(start + body + end, haystack))

    lines = [line for line in text.split("\n") if re.search(r"\w", line)]
    return (count(text) or min(map(count, lines))) if lines else 0


def _essential_tokens(code: str) -> list[str]:
    """Return its tokens and the ends of its lines, without what formatters add and remove."""
    tokens = _TOKEN.findall(_OPTIONAL.sub("", code.replace("'", '"')))
    kept: list[str] = []
    wraps: list[bool] = []  # For each open bracket.
    for token, following in zip(tokens, [*tokens[1:], ""], strict=False):
        if token == "(":
            wraps.append(following == "\n" and bool(kept) and kept[-1] in _BEFORE_A_GROUP)
        is_wrapping = (token == "(" and wraps[-1]) or (token == ")" and wraps and wraps.pop())
        if not is_wrapping and not (token == "\n" and kept[-1:] == ["\n"]):
            kept.append(token)
    return kept
