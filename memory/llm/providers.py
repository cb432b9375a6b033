"""One structured answer from Anthropic's API, or from any OpenAI-compatible endpoint."""

from dataclasses import dataclass
from typing import Generic, TypeVar

import httpx2
from pydantic import BaseModel, Field, ValidationError

from brains.sealing import CannotUnseal, unseal
from memory.models import Provider

AnswerT = TypeVar("AnswerT", bound=BaseModel)

TIMEOUT_SECONDS = 120
_ANTHROPIC_URL = "https://api.anthropic.com"
_OPENAI_URL = "https://api.openai.com/v1"
_REMEDIES = {
    400: "Check that the model supports structured output.",
    401: "An administrator should check its key.",
    403: "An administrator should check its key.",
    404: "Check the model's name and the provider's address.",
    429: "It is limiting requests.",
}


@dataclass(frozen=True)
class Question(Generic[AnswerT]):
    instructions: str
    material: str
    answer: type[AnswerT]
    max_tokens: int


class ProviderError(Exception):
    """Its message is shown and stored, so it never holds what was sent or what came back."""

    def __init__(self, message: str, *, tokens: int | None = None) -> None:
        super().__init__(message)
        self.tokens = tokens  # None when the provider may have charged an unknown amount.


def ask(provider: Provider, model: str, question: Question[AnswerT]) -> tuple[AnswerT, int | None]:
    """The answer, and the tokens that it cost if the provider says."""
    try:
        key = unseal(provider.sealed_key) if provider.sealed_key else ""
    except CannotUnseal:
        raise ProviderError(
            "The provider's key was stored under another secret key. Enter it again.", tokens=0
        ) from None
    speak = _ask_anthropic if provider.protocol == Provider.Protocol.ANTHROPIC else _ask_openai
    text, tokens = speak(provider.base_url, key, model, question)
    try:
        return question.answer.model_validate_json(text), tokens
    except ValidationError:
        raise ProviderError(
            "The model's answer was not the JSON asked for.", tokens=tokens
        ) from None


def _ask_anthropic(
    url: str, key: str, model: str, question: Question[AnswerT]
) -> tuple[str, int | None]:
    import anthropic  # Slow to import, and most installations never need it.

    # Address and key are always passed, so that the SDK takes neither from the environment.
    client = anthropic.Anthropic(
        base_url=url or _ANTHROPIC_URL,
        api_key=key or "none",
        max_retries=0,
        timeout=TIMEOUT_SECONDS,
    )
    schema = anthropic.transform_schema(question.answer)
    try:
        with client:
            # Not `parse`, which raises on a bad answer before its usage can be read.
            message = client.messages.create(
                model=model,
                max_tokens=question.max_tokens,
                system=question.instructions,
                messages=[{"role": "user", "content": question.material}],
                output_config={"format": {"type": "json_schema", "schema": schema}},
            )
        text = "".join(block.text for block in message.content if block.type == "text")
        return text, message.usage.input_tokens + message.usage.output_tokens
    except anthropic.APIStatusError as error:
        raise _refusal(error.status_code) from None
    except anthropic.APIConnectionError as error:
        raise _no_answer(is_timeout=isinstance(error, anthropic.APITimeoutError)) from None
    except (anthropic.AnthropicError, AttributeError, TypeError, ValueError):
        raise _wrong_protocol() from None


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message


class _Usage(BaseModel):
    total_tokens: int = Field(ge=0, le=10**8)


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def _ask_openai(
    url: str, key: str, model: str, question: Question[AnswerT]
) -> tuple[str, int | None]:
    url = url.rstrip("/") or _OPENAI_URL
    schema = {"name": "answer", "strict": True, "schema": question.answer.model_json_schema()}
    request = {
        "model": model,
        "messages": [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.material},
        ],
        "response_format": {"type": "json_schema", "json_schema": schema},
        # OpenAI's newer models refuse the older name, which is the one that other servers know.
        "max_completion_tokens" if url == _OPENAI_URL else "max_tokens": question.max_tokens,
    }
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        response = httpx2.post(
            f"{url}/chat/completions", json=request, headers=headers, timeout=TIMEOUT_SECONDS
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise _no_answer(is_timeout=isinstance(error, httpx2.ReadTimeout)) from None
    if not response.is_success:
        raise _refusal(response.status_code)
    try:
        completion = _Completion.model_validate_json(response.content)
    except ValidationError:
        raise _wrong_protocol() from None
    tokens = completion.usage.total_tokens if completion.usage else None
    return completion.choices[0].message.content or "", tokens


def _refusal(status: int) -> ProviderError:
    return ProviderError(
        f"The provider answered {status}. {_REMEDIES.get(status, '')}".strip(), tokens=0
    )


def _no_answer(*, is_timeout: bool) -> ProviderError:
    if is_timeout:
        return ProviderError(f"The provider did not answer within {TIMEOUT_SECONDS} seconds.")
    return ProviderError("The provider cannot be reached. Check its address.", tokens=0)


def _wrong_protocol() -> ProviderError:
    return ProviderError("The provider's answer is not in its protocol. Check its address.")
