"""The client's one exception, kept apart so that raising it imports no HTTP code."""


class RecollectError(Exception):
    """A failure whose message names the cause and the remedy.

    `status` is the HTTP status, or 0 when there was no answer. `code` is the server's error code,
    or one of the client's own, such as `unreachable` and `timeout`.
    """

    def __init__(self, code: str, message: str, *, status: int = 0, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after


class Ignoring:
    """`contextlib.suppress`, for the modules that a prompt waits for."""

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> bool:
        return isinstance(error, self._kinds)
