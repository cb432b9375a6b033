"""The short-lived token that hooks read from a file, since a keychain is slow and may prompt."""

import time

from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, read_state, remove, write_state
from recollect_client._typing import NamedTuple

# A token this close to its end might expire on its way to the server.
_EXPIRY_MARGIN_SECONDS = 30


class HookToken(NamedTuple):
    """`value` is "" when there is no usable token."""

    value: str
    needs_renewal: bool


def read_token(connection: Connection) -> HookToken:
    if connection.environment_token:
        return HookToken(connection.environment_token, needs_renewal=False)
    state = read_state(_token_path(connection))
    now = time.time()
    if now >= state.get("expires_at", 0) - _EXPIRY_MARGIN_SECONDS:
        return HookToken("", needs_renewal=True)
    return HookToken(state["token"], needs_renewal=now >= state["renew_at"])


def save_token(connection: Connection, token: str, lifetime: float) -> None:
    # By this machine's clock, which need not agree with the server's.
    now = time.time()
    state = {"token": token, "renew_at": now + lifetime / 2, "expires_at": now + lifetime}
    write_state(_token_path(connection), state)
    remove(_failure_path(connection))


def discard_token(connection: Connection) -> None:
    remove(_token_path(connection))


def save_renewal_failure(connection: Connection, error: RecollectError) -> None:
    """Leave the reason for a hook that is waiting for the token."""
    state = {"at": time.time(), "code": error.code, "message": error.message}
    write_state(_failure_path(connection), state | {"status": error.status})


def await_token(connection: Connection, *, since: float, timeout: float) -> str:
    """Wait for a renewal that was started at `since`, and raise what it failed with."""
    deadline = time.monotonic() + timeout
    while not (token := read_token(connection).value):
        failure = read_state(_failure_path(connection))
        if failure.get("at", 0) >= since:
            raise RecollectError(failure["code"], failure["message"], status=failure["status"])
        if time.monotonic() >= deadline:
            raise RecollectError("renewing", f"Signing in to {connection.url} is taking long.")
        time.sleep(0.01)
    return token


def _token_path(connection: Connection) -> str:
    return client_path("tokens", f"{connection.key}.json")


def _failure_path(connection: Connection) -> str:
    return client_path("tokens", f"{connection.key}.failure")
