"""Run a function beside the caller.

`concurrent.futures` would add 10 ms of imports to a hook, and wait for its threads at exit.
"""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Pending(Generic[T]):
    """A call that runs in a thread of its own, which does not keep the process alive."""

    _value: T
    _error: Exception | None = None

    def __init__(self, call: Callable[[], T]) -> None:
        self._thread = threading.Thread(target=self._run, args=[call], daemon=True)
        self._thread.start()

    def ends_within(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def result(self) -> T:
        """Wait for the call, and return what it returned or raise what it raised."""
        self._thread.join()
        if self._error:
            raise self._error
        return self._value

    def _run(self, call: Callable[[], T]) -> None:
        try:
            self._value = call()
        except Exception as error:
            self._error = error
