"""Domain errors, which each adapter translates. A message names the cause and the remedy."""

from typing import NamedTuple

from django.db.models import Model


class DomainError(Exception):
    status: int
    code: str
    title: str

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Invalid(DomainError):
    status, code, title = 400, "invalid", "That request is not valid"


class Fault(NamedTuple):
    """What is wrong with one argument, or with all of them together if `argument` is empty."""

    argument: str  # With dots if it is nested, as in `oauth.client_id`.
    message: str
    code: str = ""  # Pydantic's, if it found the fault.

    def __str__(self) -> str:
        return f"{self.argument}: {self.message}" if self.argument else self.message


class InvalidArguments(Invalid):
    """Keeps its faults apart, so that a form can name its own fields instead of the arguments."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(map(str, faults)).rstrip(".") + ".")
        self.faults = faults


def invalid_argument(argument: str, message: str) -> InvalidArguments:
    return InvalidArguments(Fault(argument, message))


class Unauthenticated(DomainError):
    status, code, title = 401, "unauthenticated", "Sign in first"


class Forbidden(DomainError):
    status, code, title = 403, "forbidden", "You may not do that"

    def __init__(self, message: str, *, audited_on: Model | None = None) -> None:
        super().__init__(message)
        self.audited_on = audited_on


class NotFound(DomainError):
    """Raised both for what is missing and for what is hidden from the caller."""

    status, code, title = 404, "not_found", "Not found"


class StateConflict(DomainError):
    status, code, title = 409, "conflict", "That conflicts with what is stored"


class TooLarge(DomainError):
    status, code, title = 413, "too_large", "That is too large"


class RetryLater(DomainError):
    """A temporary refusal: the same request may succeed after `retry_after` seconds."""

    def __init__(self, message: str, *, retry_after: int) -> None:
        super().__init__(f"{message} Try again in {retry_after} s.")
        self.retry_after = retry_after


class Throttled(RetryLater):
    status, code, title = 429, "throttled", "That is too much at once"


class Unavailable(RetryLater):
    status, code, title = 503, "unavailable", "Recollect cannot answer just now"
