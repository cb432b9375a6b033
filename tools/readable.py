"""JSON for a person who is to approve it."""

import json

import regex

_LOOKS_LATIN = r"[\p{Cyrillic}\p{Greek}]"
_DECEPTIVE = regex.compile(
    r"(?![\n ])[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}]"
    # A letter of another alphabet inside a Latin word. The `n` of `\n` is not part of a word.
    rf"|(?<=(?<!\\)\p{{Latin}}){_LOOKS_LATIN}|{_LOOKS_LATIN}(?=\p{{Latin}})"
)


def readable_json(value: object, *, sort_keys: bool = False) -> str:
    """Indent JSON. Text in any language stays as it is, but what would not show is escaped."""
    return escape_hidden(json.dumps(value, indent=2, sort_keys=sort_keys, ensure_ascii=False))


def escape_hidden(text: str) -> str:
    """Escape invisible characters, and letters that pass for Latin ones, as JSON does."""
    return _DECEPTIVE.sub(lambda found: json.dumps(found[0])[1:-1], text)
