"""A file's name and bytes, as they may be sent."""

import base64

from recollect_client._decoding import NOT_TEXT, decode_text, detect_encoding
from recollect_client._errors import RecollectError
from recollect_client._file_kinds import CONVERTED, extension_of
from recollect_client._project_files import role_of
from recollect_client._redaction import redact
from recollect_client._secret_settings import scrub_settings
from recollect_client._text import clean_text

LONGEST_PATH = 500


def sendable_name(path: str) -> str:
    """The server would change it so, and its list of paths must match the client's."""
    return redact(clean_text(path))


def encode(path: str, data: bytes, encoding: str | None = None) -> str:
    """Bytes that the server could only refuse are not sent, nor the secrets among settings."""
    is_document = extension_of(path) in CONVERTED or data.startswith(b"%PDF-")
    is_explained = extension_of(path) in ("doc", "ppt", "msg")
    if not (is_document or is_explained or encoding) and detect_encoding(data) is None:
        raise RecollectError("binary", NOT_TEXT)
    if role_of(path) and not is_document:
        if (text := decode_text(data, encoding)) is None:
            raise RecollectError("binary", NOT_TEXT)
        data = scrub_settings(text).encode(encoding or "utf-8", "replace")
    return base64.b64encode(data).decode()
