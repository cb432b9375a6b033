"""Read a SKILL.md's front matter leniently, and write it as strict YAML."""

import re
import sys
from itertools import accumulate
from typing import Any, NamedTuple

import yaml

from brains.core.errors import Invalid
from brains.core.yaml_safety import BAD_YAML, has_alias
from recollect_client._shared.text import clean_json

_BLOCK = re.compile(
    r"\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE
)
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(?!//)[ \t]*(.*)""", re.DOTALL)
# Some hosts end the front matter at any three dashes, even inside a value. And parsers disagree on
# whether the other three are line breaks.
_NEEDS_ESCAPES = re.compile("---|[\x85\u2028\u2029]")
_LONGEST_BLOCK = 16_000
_DEEPEST_BRACKETS = 20
# Authors write prose here, in which `[`, `#` and `: ` mean what they say.
_PROSE = frozenset({"description", "argument-hint", "when_to_use", "compatibility", "license"})


class Document(NamedTuple):
    fields: dict[str, Any]
    body: str
    warnings: list[str]


def read_document(text: str) -> Document:
    """Split a SKILL.md into fields and body. Scalars stay text, so `version: 1.10` is kept."""
    block = _BLOCK.match(text)
    if not block and re.match(r"\s*---[ \t]*\n\s*[\w-]+:", text):
        raise Invalid("The front matter of SKILL.md never ends. Close it with a line of ---.")
    entries = _entries(block[1]) if block else []
    if not block or not any(map(_KEY.match, entries)):
        return Document({}, text, [])
    if len(block[1]) > _LONGEST_BLOCK:
        raise Invalid("The front matter of SKILL.md is too long. Move its text into the body.")
    fields: dict[str, Any] = {}
    warnings = []
    for entry in entries:
        if not (match := _KEY.match(entry)):
            warnings.append(f"The front matter's line '{entry[:40]}' has no key, and was left out.")
            continue
        key = match[1].lower()
        if key in fields:
            warnings.append(f"`{key}` is set twice in the front matter. The last one counts.")
        fields[key], is_strict = _value(key, match[2])
        if not is_strict:
            warnings.append(f"`{key}` is not strict YAML. It was read as text, and is now quoted.")
    return Document(fields, text[block.end() :], warnings)


def write_document(fields: dict[str, Any], body: str) -> str:
    head = "".join(_dump(key, value) for key, value in fields.items())
    return f"---\n{head}---\n\n{body.lstrip(chr(10)).rstrip()}\n"


def _entries(block: str) -> list[str]:
    """Split the block at its top-level keys, so that one fault spoils no other value."""
    entries: list[str] = []
    lines = [line for line in block.split("\n") if not line.startswith("#")]
    first = next((line for line in lines if line.strip()), "")
    margin = first[: len(first) - len(first.lstrip())]
    for line in (line.removeprefix(margin) for line in lines):
        if _KEY.match(line) or (line.strip() and not entries):
            entries.append(line)
        elif entries:
            entries[-1] += f"\n{line}"
    return entries


def _value(key: str, written: str) -> tuple[Any, bool]:
    """Return a key's value, and whether a strict parser reads the same."""
    as_text = " ".join(written.split())
    source = "value: " + re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), written)
    # The parser's time grows with the square of the depth.
    steps = (1 if character in "[{" else -1 for character in re.findall(r"[][{}]", written))
    depths = accumulate(steps, lambda depth, step: max(0, depth + step), initial=0)
    if max(depths) > _DEEPEST_BRACKETS:
        return as_text, False
    try:
        if has_alias(source):
            return as_text, False
        value = clean_json(yaml.load(source, yaml.BaseLoader)["value"])
    except BAD_YAML:
        return _unquoted(as_text), False
    is_bare_prose = key in _PROSE and not as_text.startswith(("'", '"', "|", ">"))
    if is_bare_prose and (not isinstance(value, str) or value.split() != as_text.split()):
        return as_text, False
    return value.strip() if isinstance(value, str) else value, True


def _unquoted(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text[1:-1]
    return re.sub(r"^[|>][+-]? ", "", text)


def _dump(key: str, value: Any) -> str:
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": sys.maxsize}
    text: str = yaml.safe_dump({key: value}, **options)
    if _NEEDS_ESCAPES.search(text):
        text = yaml.safe_dump({key: value}, default_style='"', **options)
    return text.replace("---", r"-\x2D\x2D")
