"""Run a function beside the caller, without the cost of importing `threading`."""

import _thread

from recollect_client._typing import Any, Callable


class Job:
    """Starts at once, and does not keep the process alive."""

    def __init__(self, work: Callable[[], Any]) -> None:
        self._value: Any = None
        self._error: BaseException | None = None
        self._running = _thread.allocate_lock()
        self._running.acquire()
        _thread.start_new_thread(self._run, (work,))

    def wait(self, timeout: float = -1) -> bool:
        """Return whether the work has ended. A negative `timeout` waits for that."""
        if has_ended := self._running.acquire(timeout=timeout):
            self._running.release()
        return has_ended

    def result(self) -> Any:
        """Wait, then return what the work returned, or raise what it raised."""
        self.wait()
        if self._error:
            raise self._error
        return self._value

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error
        finally:
            self._running.release()
