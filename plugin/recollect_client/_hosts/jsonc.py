"""Add values to a host's JSON settings and take them out again, leaving every other byte alone.

The files may have comments, trailing commas and a byte order mark.
"""

import codecs
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from recollect_client._shared.errors import RecollectError
from recollect_client._shared.files import write_private

# The names that lead to a value. `ITEM` may come last, and stands for a place in a list.
Keys = tuple[str, ...]
ITEM = "[]"

_GAP = re.compile(r"(?:[\s\ufeff]+|//[^\n]*|/\*.*?\*/)*", re.DOTALL)
_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_CLOSERS = {"{": "}", "[": "]"}
_INDENT = "  "


class _Node(NamedTuple):
    value: Any
    start: int
    end: int
    members: list["_Member"]


class _Member(NamedTuple):
    """A list's item, or an object's name and value."""

    name: str
    node: _Node
    # Where the bracket or comma before it ends, and where it starts itself.
    lead: int
    start: int
    # Where the comma after it is, if it has one.
    comma: int | None


class SettingsFile:
    """A file's text, which changes in memory until it is saved. `blank` stands in for no text."""

    def __init__(self, path: Path, blank: str = "{}") -> None:
        self._path = path
        data = path.read_bytes() if path.exists() else b""
        self._encoding = _ENCODINGS.get(data[:2], "utf-8")
        try:
            self._text = data.decode(self._encoding, "surrogateescape")
            self._newline = "\r\n" if "\r\n" in self._text else "\n"
            if _skip(self._text, 0) == len(self._text):
                self._text = self._newline.join(filter(None, [self._text, blank])) + self._newline
            self._root = _parse(self._text)
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"is not valid JSON ({error})") from error
        self._saved_text = self._text

    def get(self, keys: Keys) -> Any:
        """Return the value, or None if there is none."""
        nodes = self._nodes_along(keys)
        return nodes[-1].value if len(nodes) > len(keys) else None

    def has(self, keys: Keys, value: object) -> bool:
        """Return whether the list holds this item, or the name has any value."""
        if keys[-1] != ITEM:
            return self.depth(keys) == len(keys)
        items = self.get(keys[:-1])
        return isinstance(items, list) and value in items

    def depth(self, keys: Keys) -> int:
        """Return how many of the keys exist."""
        return len(self._nodes_along(keys)) - 1

    def add(self, keys: Keys, value: object) -> None:
        """Put a value first in its list or object, making those that are missing."""
        *_, parent = nodes = self._nodes_along(keys)
        key, *missing = keys[len(nodes) - 1 :]
        if not isinstance(parent.value, list if key == ITEM else dict):
            place = ".".join(keys[: len(nodes) - 1]) or "its top"
            raise self._refusal(f"must have {'a list' if key == ITEM else 'an object'} at {place}")
        for inner in reversed(missing):
            value = [value] if inner == ITEM else {inner: value}
        name = "" if key == ITEM else f"{json.dumps(key)}: "
        self._splice(parent.start + 1, parent.start + 1, self._laid_out(parent, name, value))

    def remove(self, keys: Keys, value: object, *, keep: int = 0) -> None:
        """Take out the value if it is unchanged, and what that empties below the first `keep`."""
        nodes = self._nodes_along(keys[:-1])
        members = nodes[-1].members if len(nodes) == len(keys) else []
        for position, member in enumerate(members):
            if member.name == keys[-1] and member.node.value == value:
                self._delete(nodes[-1], position)
                parent = self._nodes_along(keys[:-1])[-1]
                is_empty = not self._text[parent.start + 1 : parent.end - 1].strip()
                if is_empty and len(keys) - 1 > keep:
                    self.remove(keys[:-1], parent.value, keep=keep)
                return

    def save(self) -> None:
        if self._text != self._saved_text:
            target = self._path.resolve()  # It may be a link into the user's dotfiles.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Opened, because replacing it would pass over its being read-only.
            with target.open("ab"):
                mode = target.stat().st_mode
            write_private(target, self._text.encode(self._encoding, "surrogateescape"))
            target.chmod(mode)

    def _nodes_along(self, keys: Keys) -> list[_Node]:
        """Return the root, and the node of each key as far as they exist."""
        nodes = [self._root]
        for key in keys:
            named = [member.node for member in nodes[-1].members if member.name == key != ITEM]
            if not named:
                break
            nodes.append(named[-1])
        return nodes

    def _laid_out(self, parent: _Node, name: str, value: object) -> str:
        """Return a new first member's text, on a line of its own if its neighbours have theirs."""
        inside = self._text[parent.start + 1 : parent.end - 1]
        if not parent.members:
            outer = self._indent_at(parent.start)
            indent, ending = outer + _INDENT, "" if "\n" in inside else self._newline + outer
        elif "\n" in self._text[parent.start : parent.members[0].start]:
            indent, ending = self._indent_at(parent.members[0].start), ","
        else:
            return f"{name}{json.dumps(value)},"
        lines = f"\n{name}{json.dumps(value, indent=_INDENT)}"
        return lines.replace("\n", self._newline + indent) + ending

    def _indent_at(self, position: int) -> str:
        line = self._text[:position].rpartition("\n")[2]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _delete(self, parent: _Node, position: int) -> None:
        text, member = self._text, parent.members[position]
        # White space goes with the member, unless it may end a comment.
        start = member.start if text[member.lead : member.start].strip() else member.lead
        cuts = [(start, member.node.end)]
        if member.comma is not None:
            cuts.append((member.comma, member.comma + 1))
        elif position:
            cuts.insert(0, (member.lead - 1, member.lead))
        elif start == member.lead and not text[member.node.end : parent.end - 1].strip():
            cuts = [(start, parent.end - 1)]
        for begin, end in reversed(cuts):
            text = text[:begin] + text[end:]
        self._splice(0, len(self._text), text)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._text = self._text[:start] + text + self._text[end:]
        self._root = _parse(self._text)

    def _refusal(self, problem: str) -> RecollectError:
        return RecollectError("plugin", f"{self._path} {problem}, so it was left alone. Mend it.")


def _parse(text: str) -> _Node:
    root = _node_at(text, _skip(text, 0))
    if (end := _skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return root


def _node_at(text: str, start: int) -> _Node:
    if not (closer := _CLOSERS.get(text[start : start + 1])):
        value, end = json.JSONDecoder().raw_decode(text, start)
        return _Node(value, start, end, [])
    members: list[_Member] = []
    lead = start + 1
    while not text.startswith(closer, position := _skip(text, lead)):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        name, value_start = (ITEM, position) if closer == "]" else _name_at(text, position)
        node = _node_at(text, value_start)
        after = _skip(text, node.end)
        comma = after if text.startswith(",", after) else None
        members.append(_Member(name, node, lead, position, comma))
        lead = node.end if comma is None else comma + 1
    if closer == "]":
        return _Node([member.node.value for member in members], start, position + 1, members)
    return _Node({each.name: each.node.value for each in members}, start, position + 1, members)


def _name_at(text: str, start: int) -> tuple[str, int]:
    """Return a member's name, and where its value starts."""
    name = _node_at(text, start)
    colon = _skip(text, name.end)
    if not (isinstance(name.value, str) and text.startswith(":", colon)):
        raise json.JSONDecodeError("Expecting a name and ':'", text, start)
    return name.value, _skip(text, colon + 1)


def _skip(text: str, position: int) -> int:
    """Return where the white space and comments at this position end."""
    gap = _GAP.match(text, position)
    return gap.end() if gap else position
