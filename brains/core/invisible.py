"""Show a reviewer the characters that a model or a program would read, but a person would not."""

import regex

# Prose needs these spaces, several scripts need the two joiners, and emoji their selector.
NEEDED_IN_PROSE = "\t\u00a0\u2009\u202f\u3000\u200c\u200d\ufe0f"
_INVISIBLE = regex.compile(r"(?![\n ])[\p{Other}\p{Separator}\p{Default_Ignorable_Code_Point}]")


def spell_invisible(text: str, *, keep: str = "") -> str:
    """Spell out each invisible character, apart from newlines, plain spaces and those in `keep`."""
    return _INVISIBLE.sub(lambda found: found[0] if found[0] in keep else spell(found[0]), text)


def spell(character: str) -> str:
    return f"<U+{ord(character):04X}>"
