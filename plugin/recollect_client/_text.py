"""Make any text safe to store, and short enough to keep."""

from recollect_client._patterns import lazy_pattern
from recollect_client._typing import Any

# PostgreSQL refuses NUL, and UTF-8 cannot encode a surrogate.
_UNSTORABLE = lazy_pattern("[\x00\ud800-\udfff]")
_CUT_MARK = lazy_pattern(r"\[… \d+ characters cut …\]")


def clean_text(text: str) -> str:
    """Replace NUL and lone surrogates with U+FFFD."""
    try:
        is_storable = b"\x00" not in text.encode()
    except UnicodeEncodeError:
        is_storable = False
    return text if is_storable else _UNSTORABLE.sub("\ufffd", text)


def clean_json(value: Any) -> Any:
    """Apply `clean_text` to every string of a JSON value, keys included."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, dict):
        return {clean_json(key): clean_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [clean_json(item) for item in value]
    return value


def clip(text: str, limit: int) -> str:
    """Shorten to at most `limit` characters, keeping head and tail and marking the cut."""
    if len(text) <= limit:
        return text
    return join_ends(text, text, length=len(text), limit=limit)


def join_ends(head: str, tail: str, *, length: int, limit: int) -> str:
    """Like `clip`, for a text of `length` characters of which only the two ends are at hand."""
    room = limit - len(_cut_mark(length))
    if room < 0:
        return head[: limit - 1] + "…" if limit > 0 else ""
    head = head[: room // 2]
    tail = tail[max(0, len(tail) - (room - room // 2)) :]
    return head + _cut_mark(length - len(head) - len(tail)) + tail


def is_cut_mark(line: str) -> bool:
    return bool(_CUT_MARK.fullmatch(line))


def _cut_mark(size: int) -> str:
    return f"\n[… {size} characters cut …]\n"
