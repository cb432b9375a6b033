"""Text from a file's bytes, however it was saved."""

import codecs

NOT_TEXT = "It is binary."
# Those that people still save in. With every code page to choose from, short texts are misread.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("iso8859-2", "koi8-r", "cp932", "euc-jp", "gb18030", "big5", "cp949"),
)


def detect_encoding(data: bytes) -> str | None:
    """Return the name of the bytes' encoding, or None if they are no text."""
    import chardet

    # Colours in a log would pass for binary data.
    plain = data.replace(b"\x1b[", b"  ")
    found = chardet.detect(plain, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    return found["encoding"]


def decode_text(data: bytes, encoding: str | None = None) -> str | None:
    """Return the text with Unix line ends, or None if the bytes are no text."""
    encoding = encoding or detect_encoding(data)
    return None if encoding is None else _tidied(data.decode(encoding, "replace"))


def decode_unicode(data: bytes) -> str | None:
    """Decode for a hook, which has only the standard library. It reads a file as hosts do."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8", "replace")
    return None if "\0" in text else _tidied(text)


def _tidied(text: str) -> str:
    # Joined files have a byte order mark in the middle, and DOS ends a file with Ctrl-Z.
    text = text.replace("\ufeff", "").rstrip("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
