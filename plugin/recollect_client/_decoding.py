"""Text from a file's bytes, however it was saved."""

import codecs

from recollect_client._patterns import lazy_pattern

NOT_TEXT = "It is binary, or in an encoding other than UTF-8, UTF-16 and Windows-1252."
_HIGH_RUN = lazy_pattern(r"[^\x00-\x7f]{4,}")
_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_SAMPLE = 8192
# Tab, line ends, form feed, Ctrl-Z and escape do occur in text.
_CONTROLS = frozenset(map(chr, range(32))) - frozenset("\t\n\v\f\r\x1a\x1b")


def decode_text(data: bytes) -> str | None:
    """With Unix line ends, or None if the bytes are no text."""
    if (text := _decode(data)) is None:
        return None
    sample = text[:_SAMPLE]
    if sum(map(sample.count, _CONTROLS)) > max(1, len(sample) // 100):
        return None
    # Joined files have a byte order mark in the middle, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes) -> str | None:
    if encoding := _wide_encoding(data):
        return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        lenient = data.decode("utf-8", "replace")
    # One stray byte among real UTF-8 must not garble all the rest.
    broken = lenient.count("\ufffd")
    if len(lenient) - len(lenient.encode("ascii", "ignore")) >= 2 * broken:
        return lenient
    # Western accents come singly. Whole words of them are another script in its own code page.
    in_runs = sum(map(len, _HIGH_RUN.findall(lenient)))
    return None if in_runs > max(4, broken // 2) else data.decode("cp1252", "replace")


def _wide_encoding(data: bytes) -> str | None:
    if marked := next((name for marks, name in _MARKS if data.startswith(marks)), None):
        return marked
    # Without its mark, UTF-16 shows by a zero beside each ASCII character.
    even, odd = data[:_SAMPLE:2], data[1:_SAMPLE:2]
    for high, low, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if high.count(0) > max(len(high) // 10, 4 * low.count(0)):
            return name
    return None
