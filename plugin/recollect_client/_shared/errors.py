"""The client's one exception."""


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
