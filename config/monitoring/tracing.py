"""The request or job that the current code works for."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class Trace:
    request_id: str | None
    # Both are names from the code, never text from the request.
    route: str | None = None
    operation: str | None = None


current_trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


def current_request_id() -> str | None:
    trace = current_trace.get()
    return trace.request_id if trace else None
