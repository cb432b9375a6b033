"""Where a request goes, given a provider's address in any form that its vendor shows."""

import re
from typing import NamedTuple
from urllib.parse import quote, urlsplit, urlunsplit

_ANTHROPIC_URL = "https://api.anthropic.com"
_OPENAI_URL = "https://api.openai.com/v1"
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")
_AZURE_ROOTS = ("", "/openai", "/openai/responses")


class ChatEndpoint(NamedTuple):
    url: str
    headers: dict[str, str]
    cap_names: tuple[str, str]  # The likelier one first.


def anthropic_root(address: str) -> str:
    """The address without `/v1/messages`, which the SDK adds."""
    return re.sub(r"/v1(/messages)?$", "", address.rstrip("/")) or _ANTHROPIC_URL


def chat_endpoint(address: str, key: str, model: str) -> ChatEndpoint:
    """The chat completions endpoint of OpenAI, Azure OpenAI or a compatible server."""
    parts = urlsplit(address or _OPENAI_URL)
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    is_versioned = "api-version=" in parts.query
    is_azure = is_versioned or bool(_AZURE_HOST.search(parts.hostname or ""))
    if is_azure and path in _AZURE_ROOTS:
        path = f"/openai/deployments/{quote(model, safe='')}" if is_versioned else "/openai/v1"
    # Azure's versioned API takes a bearer token for an Entra token. Its v1 API takes it for a key.
    headers = {"api-key": key} if is_versioned else {"Authorization": f"Bearer {key}"}
    # OpenAI's newer models refuse the older name, and some other servers ignore the newer one.
    newer, older = "max_completion_tokens", "max_tokens"
    return ChatEndpoint(
        url=urlunsplit((parts.scheme, parts.netloc, f"{path}/chat/completions", parts.query, "")),
        headers=headers if key else {},
        cap_names=(newer, older)
        if is_azure or parts.hostname == "api.openai.com"
        else (older, newer),
    )
