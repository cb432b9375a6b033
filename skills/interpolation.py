"""Taking out the markup by which a skill has a host run a command as it loads."""

import re

_MARK = "[refused: shell interpolation]"
# A host fills these in first, perhaps with nothing, which joins what stands around them.
_GAP = r"(?:\$\{?\w++\}?+(?:\[\d+\])?+)*+"
_INLINE = re.compile(rf"(?<!\S)!{_GAP}`[^`]+`")
_FENCED = re.compile(r"(```|~~~)!.*?(?:\1|\Z)", re.DOTALL)
_BEFORE_BACKTICK = re.compile(rf"!(?={_GAP}`)")
_AFTER_FENCE = re.compile(rf"(`{_GAP}`{_GAP}`{_GAP})!")


def without_commands(text: str) -> tuple[str, list[str]]:
    """The text, and each piece that was taken out of it."""
    taken: list[str] = []

    def take(match: re.Match[str]) -> str:
        taken.append(" ".join(match[0].split()))
        return _MARK

    return _INLINE.sub(take, _FENCED.sub(take, text)), taken


def defused(text: str) -> str:
    """OpenCode would also run what lies between `println!` and the next backtick."""
    return _AFTER_FENCE.sub(r"\1 !", _BEFORE_BACKTICK.sub("! ", text))
