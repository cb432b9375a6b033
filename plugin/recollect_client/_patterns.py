"""Regular expressions that are compiled on first use. A hook uses few, and lives too briefly."""

import re

from recollect_client._typing import Any


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = (source, flags)

    def __getattr__(self, name: str) -> Any:
        value = getattr(re.compile(*self._arguments), name)
        setattr(self, name, value)
        return value


def lazy_pattern(source: str, flags: int = 0) -> re.Pattern[str]:
    return _LazyPattern(source, flags)  # type: ignore[return-value]


def has_cue(text: str, cues: str) -> bool:
    """Say whether `text` holds one of the space-separated `cues`.

    A pattern's cues are strings of which each of its matches holds one. Without any, the pattern
    need be neither compiled nor run.
    """
    return any(cue in text for cue in cues.split())
