"""An agent's requests, made with short-lived tokens that its lasting credential pays for."""

from typing import Any

from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._hook_tokens import (
    discard_token,
    read_token,
    save_renewal_failure,
    save_token,
)
from recollect_client._keychain import Credential
from recollect_client._rest import Rest

_RENEWAL_SECONDS = 10


def renew_token(connection: Connection) -> str:
    try:
        credential = _read_credential(connection)
        client = Rest(connection.url, connection.brain, credential, timeout=_RENEWAL_SECONDS)
        answer = client.call("token.renew")
    except RecollectError as error:
        save_renewal_failure(connection, error)
        raise
    save_token(connection, answer["token"], answer["expires_in"])
    return str(answer["token"])


def current_token(connection: Connection) -> str:
    """Return a usable token, renewing one that is past half its life."""
    token = read_token(connection)
    if token.needs_renewal:
        try:
            return renew_token(connection)
        except RecollectError as error:
            if not token.value:
                # Its own code, because a refused renewal says nothing about the caller's request.
                raise RecollectError(
                    "renewal_failed", error.message, status=error.status
                ) from error
    return token.value


def post_as_agent(
    connection: Connection,
    path: str,
    payload: object,
    *,
    timeout: float,
    headers: dict[str, str] | None = None,
) -> dict[str, Any]:
    """POST to the Brain. If the short-lived token is refused, renew it and try once more."""

    def post() -> dict[str, Any]:
        token = current_token(connection)
        client = Rest(connection.url, connection.brain, token, timeout=timeout)
        return client.post(path, payload, headers)

    try:
        return post()
    except RecollectError as error:
        if error.status != 401 or error.code == "renewal_failed" or connection.environment_token:
            raise
    discard_token(connection)
    return post()


def _read_credential(connection: Connection) -> str:
    token = Credential(connection, "agent").read()
    if not token:
        raise RecollectError(
            "no_credential",
            f"The credential for {connection.url} is missing, or the keychain is locked. "
            f"Unlock it, or run `recollect connect {connection.url}` again.",
        )
    return token
