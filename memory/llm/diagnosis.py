"""Explain a provider's HTTP error in our own words, since its own may repeat a key or prompt."""

import math
import re
from typing import Any, NamedTuple

import httpx2
from django.utils import timezone
from django.utils.http import parse_http_date_safe

from memory.models.policies import ModelFault

_LONGEST_WAIT_SECONDS = 3600


class Diagnosis(NamedTuple):
    message: str
    fault: ModelFault | None = None


class _Symptom(NamedTuple):
    statuses: tuple[int, ...]
    pattern: str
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
)
_BY_STATUS = {
    400: Diagnosis("Check the model's name, and that it supports structured output."),
    401: Diagnosis("An administrator should check its key."),
    402: Diagnosis("It asks for payment. An administrator should check its account's billing."),
    403: Diagnosis("An administrator should check its key, and that it may use this model."),
    404: Diagnosis("Check the model's name and the provider's address."),
    413: Diagnosis(ModelFault.TOO_LONG.label, ModelFault.TOO_LONG),
    429: Diagnosis("It is limiting requests."),
}
_UNKNOWN_PARAMETER = re.compile(
    r"unsupported|not (supported|permitted|allowed)|un(recognized|known|expected)|extra_forbidden",
    re.IGNORECASE,
)


def diagnose(response: httpx2.Response) -> Diagnosis:
    """Return what is wrong, with a fault if the request caused it and not the provider."""
    status, text = response.status_code, _error_text(response)
    for symptom in _SYMPTOMS:
        if status in symptom.statuses and re.search(symptom.pattern, text):
            return Diagnosis(symptom.message, symptom.fault)
    if response.is_server_error:
        return Diagnosis("It is down or overloaded.")
    return _BY_STATUS.get(status, Diagnosis("Check the provider's address and protocol."))


def refuses_parameter(response: httpx2.Response, name: str) -> bool:
    """Return whether the server takes no parameter of this name, whatever its value."""
    return (
        response.status_code in _INVALID
        and name in response.text
        and bool(_UNKNOWN_PARAMETER.search(response.text))
        and diagnose(response).fault is None
    )


def seconds_to_wait(response: httpx2.Response) -> int:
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
