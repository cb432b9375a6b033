"""JSON for a person who is to approve it."""

import json

import regex

from brains.core.invisible import spell, spell_invisible

_LOOKS_LATIN = r"[\p{Cyrillic}\p{Greek}]"
# A letter of another alphabet inside a Latin word. The `n` of `\n` is not part of a word.
_LOOKALIKE = regex.compile(rf"(?<=(?<!\\)\p{{Latin}}){_LOOKS_LATIN}|{_LOOKS_LATIN}(?=\p{{Latin}})")


def readable_json(value: object, *, sort_keys: bool = False) -> str:
    """Indent JSON. Text in any language stays as it is, but what would deceive is spelt out."""
    return spell_deceptive(json.dumps(value, indent=2, sort_keys=sort_keys, ensure_ascii=False))


def spell_deceptive(text: str) -> str:
    """Spell out invisible characters, and letters that pass for Latin ones."""
    return _LOOKALIKE.sub(lambda found: spell(found[0]), spell_invisible(text))
