"""Call a Brain as the user's agent, so that what a model wrote never passes for a person's."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from recollect_client._connections import Connection
from recollect_client._credentials import post_as_agent
from recollect_client._errors import RecollectError
from recollect_client._rest import Rest, patiently

_REQUEST_SECONDS = 120


def call_as_agent(connection: Connection, operation: str, /, **arguments: Any) -> dict[str, Any]:
    def post(timeout: float) -> dict[str, Any]:
        path = operation.replace(".", "/")
        return post_as_agent(_as_agent(connection), path, arguments, timeout=timeout)

    try:
        return patiently(post, _REQUEST_SECONDS)
    except RecollectError as error:
        if error.status != 401:
            raise
    # A long run outlasts a short-lived token.
    _as_agent.cache_clear()
    return patiently(post, _REQUEST_SECONDS)


def list_as_agent(
    connection: Connection, operation: str, /, **arguments: Any
) -> Iterator[dict[str, Any]]:
    """Yield the items of every page."""
    cursor = None
    while True:
        page = call_as_agent(connection, operation, **arguments, limit=200, cursor=cursor)
        yield from page["items"]
        if not (cursor := page["next"]):
            return


@cache
def _as_agent(connection: Connection) -> Connection:
    """Trade the environment's token, which may be a personal one, for an agent token."""
    if not connection.environment_token:
        return connection
    try:
        return connection._replace(environment_token=Rest(*connection).call("token.renew")["token"])
    except RecollectError as error:
        # Only a short-lived token is refused, and that is an agent's already.
        if error.status != 403:
            raise
    return connection
