"""Decode text, make it safe to store, and shorten it."""

import codecs
import re
from typing import Any

# PostgreSQL refuses NUL, and UTF-8 cannot encode a surrogate.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_CUT_MARK = re.compile(r"\[… \d+ characters cut …\]")

NOT_TEXT = "It is binary."
# Those that people still save in. With every code page to choose from, short texts are misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "koi8-r", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


def clean_text(text: str) -> str:
    """Replace NUL and lone surrogates with U+FFFD."""
    return _UNSTORABLE.sub("\ufffd", text)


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
    """Clip a text of `length` characters, of which only the two ends are at hand."""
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


def detect_encoding(data: bytes) -> str | None:
    """Return the name of the bytes' encoding, or None if they are no text."""
    import chardet  # Here, because hooks run on the standard library alone.

    # Colours in a log would pass for binary data.
    plain = data.replace(b"\x1b[", b"  ")
    found = chardet.detect(plain, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return found["encoding"]


def decode_text(data: bytes, encoding: str | None = None) -> str | None:
    """Return the text with Unix line ends, or None if the bytes are no text."""
    encoding = encoding or detect_encoding(data)
    return None if encoding is None else _tidied(data.decode(encoding, "replace"))


def decode_unicode(data: bytes) -> str | None:
    """Decode UTF-8, or UTF-16 with its mark, as hosts do. Hooks use this, having no `chardet`."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8", "replace")
    return None if "\0" in text else _tidied(text)


def _tidied(text: str) -> str:
    # Joined files have a byte order mark in the middle, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def has_cue(text: str, cues: str) -> bool:
    """Say whether `text` holds one of the space-separated `cues`.

    A pattern's cues are strings of which each of its matches holds one. Without any, the pattern
    need be neither compiled nor run.
    """
    return any(cue in text for cue in cues.split())
