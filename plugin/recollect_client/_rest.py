"""Call a Brain's operations over REST."""

import time

from recollect_client._errors import RecollectError
from recollect_client._http import post_json
from recollect_client._typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable


class Rest:
    """A Brain on a server, reached with one token. `timeout` bounds each whole call, in seconds."""

    def __init__(self, url: str, brain: str, token: str, *, timeout: float = 30) -> None:
        if not (token.isascii() and token.isprintable()):
            raise RecollectError("configuration", "The token has stray characters. Copy it again.")
        self.url = url.rstrip("/")
        self.brain = brain
        self.timeout = timeout
        self._token = token

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        """Run an operation such as `memory.recall`. Raises `RecollectError` if it fails."""
        path = operation.replace(".", "/")
        return patiently(lambda left: self.post(path, arguments, timeout=left), self.timeout)

    def post(
        self,
        path: str,
        payload: object,
        headers: dict[str, str] | None = None,
        *,
        timeout: float | None = None,
    ) -> dict[str, Any]:
        return post_json(
            f"{self.url}/api/brains/{_quote(self.brain, safe='')}/{_quote(path, safe='/')}",
            payload,
            timeout=self.timeout if timeout is None else timeout,
            headers={"Authorization": f"Bearer {self._token}", **(headers or {})},
        )


def patiently(request: "Callable[[float], dict[str, Any]]", seconds: float) -> dict[str, Any]:
    """Wait out each 429 that ends within `seconds`. `request` is given the time that is left."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return request(deadline - time.monotonic())
        except RecollectError as error:
            pause = error.retry_after or 1
            # The second is for the request itself, which should not end as a timeout.
            if error.status != 429 or time.monotonic() + pause + 1 > deadline:
                raise
        time.sleep(pause)


def _quote(text: str, *, safe: str) -> str:
    # The usual names need no quoting, and a hook then need not import the code for it.
    if text.isascii() and all(char.isalnum() or char in f"-_{safe}" for char in text):
        return text
    from urllib.parse import quote

    return quote(text, safe=safe)
