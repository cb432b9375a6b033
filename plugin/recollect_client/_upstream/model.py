"""What is said about an upstream server, without the cost of importing the SDK."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]

RESULT_BYTES = 1024 * 1024
MOST_TOOLS = 1000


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
    """A failure before any call went out. Its message names the cause, and holds no secret."""


class Outcome(NamedTuple):
    state: Literal["succeeded", "tool_error", "unknown", "failed"]
    result: Json | None = None
    message: str = ""
    truncated: bool = False


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def text_of_result(result: Json) -> str:
    content = result.get("content")
    blocks = (
        [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    )
    texts = [str(block["text"]) for block in blocks if "text" in block]
    structured = result.get("structuredContent")
    return (
        "\n".join(texts)
        if texts or structured is None
        else json.dumps(structured, ensure_ascii=False)
    )
