"""Regular expressions that are compiled on first use. Most prompts need none, nor `re` itself."""

from recollect_client._typing import Any, Pattern


class _LazyPattern:
    def __init__(self, source: str) -> None:
        self._source = source

    def __getattr__(self, name: str) -> Any:
        import re

        value = getattr(re.compile(self._source), name)
        setattr(self, name, value)
        return value


def lazy_pattern(source: str, flags: str = "") -> Pattern[str]:
    """`flags` are the letters of inline flags, such as "ai" for ASCII and IGNORECASE."""
    return _LazyPattern(f"(?{flags}){source}" if flags else source)  # type: ignore[return-value]


def has_cue(text: str, cues: str) -> bool:
    """Say whether `text` holds one of the space-separated `cues`.

    A pattern's cues are strings of which each of its matches holds one. Without any, the pattern
    need be neither compiled nor run.
    """
    return any(cue in text for cue in cues.split())
