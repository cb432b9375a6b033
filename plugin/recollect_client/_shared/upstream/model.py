"""The types that describe an upstream MCP server, apart from the SDK, which is slow to import."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from html.entities import codepoint2name
from typing import Any, Literal, NamedTuple

from recollect_client._shared.text import clean_text

Json = dict[str, Any]

RESULT_BYTES = 1024 * 1024
# With its images, audio and files.
MEDIA_RESULT_BYTES = 8 * 1024 * 1024
PROGRESS_CHARACTERS = 500
MOST_TOOLS = 1000
# A session that nobody uses for this long is closed.
IDLE_SECONDS = 120

# Masking less than this would garble ordinary text.
SHORTEST_SECRET = 4
_SHORTEST_ENCODING = 8


@dataclass(frozen=True)
class Upstream:
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    allows_private: bool = False
    command: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    folder: str | None = None
    # Masked in everything that comes back.
    secrets: tuple[str, ...] = field(default=(), repr=False)


class NotSent(Exception):
    """A failure before any tool could run. Its message names the cause, and holds no secret."""


class Outcome(NamedTuple):
    state: Literal["succeeded", "tool_error", "unknown", "failed"]
    result: Json | None = None
    message: str = ""
    truncated: bool = False


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def blocks_of(result: Json) -> list[Json]:
    content = result.get("content")
    blocks = content if isinstance(content, list) else []
    return [block for block in blocks if isinstance(block, dict)]


def payload_of(block: Json) -> str:
    """Return what a block carries: its text, or the base64 of its image, audio or file."""
    holder = block["resource"] if isinstance(block.get("resource"), dict) else block
    return str(holder.get("text") or holder.get("data") or holder.get("blob") or "")


def is_media(block: Json) -> bool:
    resource = block.get("resource")
    return "data" in block or (isinstance(resource, dict) and "blob" in resource)


def is_small_enough(result: Json) -> bool:
    """Say whether a result keeps to `RESULT_BYTES`, or exceeds that only by its media."""
    size = len(json.dumps(result, ensure_ascii=False).encode())
    media_size = sum(len(payload_of(block)) for block in blocks_of(result) if is_media(block))
    # Structured content may hold the same media again.
    copies = 2 if "structuredContent" in result else 1
    return size <= min(RESULT_BYTES + copies * media_size, MEDIA_RESULT_BYTES)


def text_of_result(result: Json) -> str:
    """Return a result's text blocks, or else its structured content as JSON."""
    structured = result.get("structuredContent")
    texts = [str(block["text"]) for block in blocks_of(result) if "text" in block]
    if texts or structured is None:
        return "\n".join(texts)
    return json.dumps(structured, ensure_ascii=False)


class Mask:
    """Takes known secrets out of what an upstream sends back, in whatever form it echoes them."""

    def __init__(self, secrets: Iterable[str]) -> None:
        # Of `Bearer abc`, an upstream may echo only the token.
        texts = {text for secret in secrets for text in (secret, secret.rpartition(" ")[2])}
        forms = [form for text in sorted(texts, key=len, reverse=True) for form in _forms(text)]
        self._pattern = re.compile("|".join(forms)) if forms else None

    def __call__(self, value: Any) -> Any:
        """Mask any JSON value, keys included, and replace what cannot be stored."""
        if isinstance(value, str):
            return clean_text(self._pattern.sub("[redacted]", value) if self._pattern else value)
        if isinstance(value, dict):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        is_secret = isinstance(value, int) and self._pattern and self._pattern.search(str(value))
        return "[redacted]" if is_secret else value


def _forms(text: str) -> Iterator[str]:
    if len(text) < SHORTEST_SECRET:
        return
    yield "".join(map(_spellings, text))
    yield f"(?i:{text.encode().hex()})"
    encoded = sorted(set(_base64(text.encode())), key=len, reverse=True)
    yield from ("".join(map(_spellings, e)) for e in encoded if len(e) >= _SHORTEST_ENCODING)


def _spellings(character: str) -> str:
    """Return a pattern for a character, written plainly or escaped by any common encoder."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    escapes = [
        "".join(f"%{byte:02x}" for byte in character.encode()),
        rf"\\u{code:04x}|\\x{code:02x}|&#0*{code};|&#x0*{code:x};",
        *([f"&{codepoint2name[code]};"] if code in codepoint2name else []),
        *{" ": [r"\+"], "'": ["&apos;"], "\n": [r"\\n"]}.get(character, []),
    ]
    return rf"(?:(?i:{'|'.join(escapes)})|\\?{re.escape(character)})"


def _base64(data: bytes) -> Iterator[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer text, its base64 depends on where in a group of three bytes it begins.
        for skipped in range(3):
            rest = data[skipped:]
            yield encode(rest[: len(rest) // 3 * 3]).decode()
