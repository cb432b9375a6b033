"""Taking known secrets out of what an upstream sends back, in whatever form it echoes them."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

from recollect_client.text import clean_text

# Masking less than this would garble ordinary text.
SHORTEST_SECRET = 4
_SHORTEST_ENCODING = 8


class Mask:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = sorted(
            {form for secret in secrets for form in _forms(secret)}, key=len, reverse=True
        )
        self._pattern = re.compile("|".join(map(re.escape, forms))) if forms else None

    def __call__(self, value: Any) -> Any:
        """For any JSON value, keys included. What cannot be stored is replaced too."""
        if isinstance(value, str):
            return clean_text(self._pattern.sub("[redacted]", value) if self._pattern else value)
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        is_secret = isinstance(value, int) and self._pattern and self._pattern.search(str(value))
        return "[redacted]" if is_secret else value


def _forms(secret: str) -> Iterator[str]:
    # Of `Bearer abc`, an upstream may echo only the token.
    for text in {secret, secret.rpartition(" ")[2]}:
        if len(text) < SHORTEST_SECRET:
            continue
        in_json = json.dumps(text)[1:-1]
        yield from (text, in_json, in_json.replace("/", "\\/"), repr(text)[1:-1], html.escape(text))
        yield from (quote(text), quote(text, safe=""), quote_plus(text))
        yield from (form for form in _encodings(text.encode()) if len(form) >= _SHORTEST_ENCODING)


def _encodings(data: bytes) -> Iterator[str]:
    yield data.hex()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer text, its base64 depends on where in a group of three bytes it begins.
        for skipped in range(3):
            rest = data[skipped:]
            yield encode(rest[: len(rest) // 3 * 3]).decode()
