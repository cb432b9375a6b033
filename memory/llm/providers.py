"""Get one structured answer from Anthropic's API, or from any OpenAI-compatible endpoint."""

import json
import math
import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import quote, urlsplit, urlunsplit

import httpx2
from django.utils import timezone
from django.utils.http import parse_http_date_safe
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from brains.core.crypto import CannotDecrypt, decrypt_secret
from memory.models import Provider
from memory.models.policies import ModelFault

AnswerT = TypeVar("AnswerT", bound=BaseModel)

TIMEOUT_SECONDS = 120
_LONGEST_WAIT_SECONDS = 3600
# Anthropic's stop reasons, then OpenAI's finish reasons.
_STOPS = {
    "max_tokens": ModelFault.CUT_OFF,
    "refusal": ModelFault.REFUSED,
    "model_context_window_exceeded": ModelFault.TOO_LONG,
    "length": ModelFault.CUT_OFF,
    "content_filter": ModelFault.REFUSED,
}

_ANTHROPIC_URL = "https://api.anthropic.com"
_OPENAI_URL = "https://api.openai.com/v1"
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")
_AZURE_ROOTS = ("", "/openai", "/openai/responses")


@dataclass(frozen=True)
class Prompt(Generic[AnswerT]):
    instructions: str
    material: str
    answer: type[AnswerT]
    max_tokens: int


class ModelAnswer(BaseModel):
    # Strict structured output needs closed objects whose fields are all required.
    model_config = ConfigDict(extra="forbid")


class ProviderError(Exception):
    """A failed call. Its message is shown and stored, so it never quotes request or answer."""

    def __init__(
        self,
        message: str,
        *,
        tokens: int | None = None,
        fault: ModelFault | None = None,
        retry_after: int = 0,
    ) -> None:
        super().__init__(message)
        self.tokens = tokens  # None when the provider may have charged an unknown amount.
        self.fault = fault  # None when any other prompt would have failed too.
        self.retry_after = retry_after


class ProviderTimeout(ProviderError):
    """The provider took the request, and did not answer in time."""


class _Reply(NamedTuple):
    text: str
    tokens: int | None
    stop_reason: str | None


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None  # A content filter may leave it out.
    finish_reason: str | None = None


class _Usage(BaseModel):
    total_tokens: int = Field(ge=0, le=10**8)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class ChatEndpoint(NamedTuple):
    url: str
    headers: dict[str, str]
    cap_names: tuple[str, str]  # The likelier one first.


def ask(provider: Provider, model: str, prompt: Prompt[AnswerT]) -> tuple[AnswerT, int | None]:
    """Return the model's answer, and the tokens that it cost if the provider says."""
    try:
        key = decrypt_secret(provider.sealed_key) if provider.sealed_key else ""
    except CannotDecrypt:
        raise ProviderError(
            "The provider's key was stored under another secret key. Enter it again.", tokens=0
        ) from None
    send = _ask_anthropic if provider.protocol == Provider.Protocol.ANTHROPIC else _ask_openai
    reply = send(provider.base_url, key, model, prompt)
    fault = _STOPS.get(reply.stop_reason or "", ModelFault.MALFORMED)
    # An answer that is whole counts even at the cap: some models pad theirs with white space.
    if fault is not ModelFault.REFUSED:
        with suppress(ValidationError):
            return prompt.answer.model_validate_json(reply.text), reply.tokens
    raise ProviderError(fault.label, tokens=reply.tokens, fault=fault)


def as_json(material: object) -> str:
    return json.dumps(material, ensure_ascii=False, separators=(",", ":"))


def _ask_anthropic(url: str, key: str, model: str, prompt: Prompt[AnswerT]) -> _Reply:
    import anthropic  # Slow to import, and most installations never need it.

    # The SDK adds /v1/messages itself.
    root = re.sub(r"/v1(/messages)?$", "", url.rstrip("/")) or _ANTHROPIC_URL
    # Address and key are always passed, so that the SDK takes neither from the environment.
    client = anthropic.Anthropic(
        base_url=root, api_key=key or "none", max_retries=0, timeout=TIMEOUT_SECONDS
    )
    schema = anthropic.transform_schema(prompt.answer)
    try:
        with client:
            # Not `parse`, which raises on a bad answer before its usage can be read.
            message = client.messages.create(
                model=model,
                max_tokens=prompt.max_tokens,
                system=prompt.instructions,
                messages=[{"role": "user", "content": prompt.material}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
            )
        text = "".join(block.text for block in message.content if block.type == "text")
        tokens = message.usage.input_tokens + message.usage.output_tokens
        return _Reply(text, tokens, message.stop_reason)
    except anthropic.APIStatusError as error:
        raise _http_error(error.response) from None
    except anthropic.APIConnectionError as error:
        raise _no_answer(error.__cause__) from None
    except (anthropic.AnthropicError, AttributeError, TypeError, ValueError):
        raise _wrong_protocol() from None


def _ask_openai(url: str, key: str, model: str, prompt: Prompt[AnswerT]) -> _Reply:
    response = _post_chat(url, key, model, prompt)
    if not response.is_success:
        raise _http_error(response)
    try:
        completion = _Completion.model_validate_json(response.content)
    except ValidationError:
        raise _wrong_protocol() from None
    tokens = completion.usage.total_tokens if completion.usage else None
    choice = completion.choices[0]
    if choice.finish_reason == "error":  # How a gateway reports an outage behind it.
        raise ProviderError("The provider failed while the model was answering.", tokens=tokens)
    if choice.message is None and choice.finish_reason not in _STOPS:
        raise _wrong_protocol()
    message = choice.message or _Message()
    stop_reason = "refusal" if message.refusal else choice.finish_reason
    return _Reply(message.content or "", tokens, stop_reason)


def _post_chat(url: str, key: str, model: str, prompt: Prompt[AnswerT]) -> httpx2.Response:
    """Send the prompt, and again with the output cap's other name if the first is refused."""
    schema = {"name": "answer", "strict": True, "schema": prompt.answer.model_json_schema()}
    request = {
        "model": model,
        "messages": [
            {"role": "system", "content": prompt.instructions},
            {"role": "user", "content": prompt.material},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
    }
    try:
        endpoint = chat_endpoint(url, key, model)
        for cap_name in endpoint.cap_names:
            response = httpx2.post(
                endpoint.url,
                json=request | {cap_name: prompt.max_tokens},
                headers=endpoint.headers,
                timeout=TIMEOUT_SECONDS,
            )
            if not _refuses_parameter(response, cap_name):
                return response
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise _no_answer(error) from None
    raise ProviderError(
        "The provider takes neither max_tokens nor max_completion_tokens, "
        "so its answers cannot be kept within the budget.",
        tokens=0,
    )


def chat_endpoint(address: str, key: str, model: str) -> ChatEndpoint:
    """Return the chat completions endpoint for an address in any form that its vendor shows."""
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
    takes_newer = is_azure or parts.hostname == "api.openai.com"
    return ChatEndpoint(
        url=urlunsplit((parts.scheme, parts.netloc, f"{path}/chat/completions", parts.query, "")),
        headers=headers if key else {},
        cap_names=(newer, older) if takes_newer else (older, newer),
    )


class _Symptom(NamedTuple):
    statuses: Container[int]
    pattern: str  # Looked for in the error's codes and message.
    message: str
    fault: ModelFault | None = None


_BILLING = (400, 402, 403, 429)
_INVALID = (400, 422)
# Vendors use one status for many causes, and give only some of them a code. The first match wins.
_SYMPTOMS = (
    _Symptom(
        _BILLING,
        r"credit.balance|(insufficient|no more) (credits|balance)",
        "Its account has no credit left. An administrator should add some.",
    ),
    _Symptom(
        _BILLING,
        r"(spend|usage|billing_hard)_limit|reached your specified .{0,20}usage limits",
        "Its account has reached a spend limit. An administrator can raise it with the vendor.",
    ),
    _Symptom(
        _BILLING,
        r"insufficient_quota|billing_error|billing_not_active",
        "Its account's quota or credit is used up. An administrator should check its billing.",
    ),
    _Symptom(
        _INVALID,
        r"content.filter|content_policy_violation|invalid_prompt",
        ModelFault.REFUSED.label,
        ModelFault.REFUSED,
    ),
    _Symptom(
        (*_INVALID, 429),
        r"context.(length|window|size|limit)|(prompt|input) is too long|request too large"
        r"|max_(completion_)?tokens\W{1,3}(is too large|\d+ >|must be (less|at most|<))",
        ModelFault.TOO_LONG.label,
        ModelFault.TOO_LONG,
    ),
    _Symptom(
        (400, 404),
        r"api.version",
        "Check the api-version in its address. Structured output needs 2024-08-01 or later.",
    ),
    _Symptom(
        (404,),
        r"deploymentnotfound",
        "It has no such deployment. Check the model's name and the provider's address.",
    ),
    _Symptom(
        _INVALID,
        r"response_format|json_schema|output_config|output.format|structured output",
        "Check that the model supports structured output.",
    ),
    _Symptom((400,), "", "Check the model's name, and that it supports structured output."),
    _Symptom((401,), "", "An administrator should check its key."),
    _Symptom(
        (402,), "", "It asks for payment. An administrator should check its account's billing."
    ),
    _Symptom((403,), "", "An administrator should check its key, and that it may use this model."),
    _Symptom((404,), "", "Check the model's name and the provider's address."),
    _Symptom((413,), "", ModelFault.TOO_LONG.label, ModelFault.TOO_LONG),
    _Symptom((429,), "", "It is limiting requests."),
    _Symptom(range(500, 600), "", "It is down or overloaded."),
)
_UNKNOWN_PARAMETER = re.compile(
    r"unsupported|not (supported|permitted|allowed)|un(recognized|known|expected)|extra_forbidden",
    re.IGNORECASE,
)


def _http_error(response: httpx2.Response) -> ProviderError:
    """Explain an HTTP error in our own words, since the provider's may repeat a key or prompt."""
    cause, fault = _diagnose(response)
    message = f"The provider answered {response.status_code}. {cause}"
    if seconds := _seconds_to_wait(response):
        message += f" It can be tried again after {seconds} s."
    return ProviderError(message, tokens=0, fault=fault, retry_after=seconds)


def _no_answer(cause: BaseException | None) -> ProviderError:
    if isinstance(cause, httpx2.ReadTimeout):
        return ProviderTimeout(f"The provider did not answer within {TIMEOUT_SECONDS} seconds.")
    return ProviderError("The provider cannot be reached. Check its address.", tokens=0)


def _wrong_protocol() -> ProviderError:
    return ProviderError("The provider's answer is not in its protocol. Check its address.")


def _diagnose(response: httpx2.Response) -> tuple[str, ModelFault | None]:
    """Return what is wrong, with a fault if the request caused it and not the provider."""
    status, text = response.status_code, _error_text(response)
    for symptom in _SYMPTOMS:
        if status in symptom.statuses and re.search(symptom.pattern, text):
            return symptom.message, symptom.fault
    return "Check the provider's address and protocol.", None


def _refuses_parameter(response: httpx2.Response, name: str) -> bool:
    """Return whether the server takes no parameter of this name, whatever its value."""
    if response.status_code not in _INVALID or name not in response.text:
        return False
    _, fault = _diagnose(response)
    return fault is None and bool(_UNKNOWN_PARAMETER.search(response.text))


def _seconds_to_wait(response: httpx2.Response) -> int:
    """Return the wait that `Retry-After` asks for, as seconds or a date, up to a limit, or 0."""
    header = response.headers.get("retry-after", "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", header):
        seconds = float(header)
    else:
        seconds = (parse_http_date_safe(header) or 0) - timezone.now().timestamp()
    return math.ceil(min(max(seconds, 0), _LONGEST_WAIT_SECONDS))


def _error_text(response: httpx2.Response) -> str:
    """Return the error's codes and message in lower case, without fields that echo the request."""
    try:
        body: Any = response.json()
    except ValueError:
        return ""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return error.lower() if isinstance(error, str) else ""
    details = error.get("details")
    words = [error.get(name) for name in ("type", "code", "param", "message")]
    words.append(details.get("error_code") if isinstance(details, dict) else None)
    return " ".join(word for word in words if isinstance(word, str)).lower()
