"""Reach a connection's server from the service, as its credential or a user's account."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from brains.core.database import release_connection
from recollect_client._shared.upstream.model import Json
from recollect_client._shared.upstream.transport import Challenged, Denied
from tools.connections import accounts
from tools.connections.credentials import read_credential, upstream_with
from tools.models import Auth, Connection

if TYPE_CHECKING:
    from recollect_client._shared.upstream.session import Link, Pool

T = TypeVar("T")


def fetch_tools(connection: Connection, user_id: int) -> dict[str, Json]:
    """Return the tools that the server lists for the user. May raise `NotSent`."""
    return use_link(connection, user_id, lambda link: link.tools)


def try_key(connection: Connection, user_id: int, key: str) -> None:
    """Raise `Denied` if the server refuses a key, or another `NotSent` if it cannot be asked."""
    # In a session of its own, since another key would close the one that the user's calls are in.
    with _open(connection, f"{user_id}:trial", key):
        pass


def use_link(connection: Connection, user_id: int, use: Callable[["Link"], T]) -> T:
    """Apply `use` to the user's own session with the server. May raise `NotSent`.

    If the server refuses an access token, for the listing or within `use`, the token is refreshed
    once and both are done again.
    """
    if connection.auth == Auth.CREDENTIAL:
        with _open(connection, user_id, read_credential(connection)) as link:
            return use(link)

    def use_as(access: accounts.Access) -> T:
        with _open(connection, user_id, access.secret, access.refresh_token) as link:
            accounts.set_accepted(access.account, True)
            return use(link)

    access = accounts.access_for(connection, user_id)
    try:
        try:
            return use_as(access)
        except Denied as denial:
            if not (access.account.is_oauth and denial.status == 401):
                raise
            access = accounts.refresh(connection, user_id, access.account)
            return use_as(access)
    except Denied as denial:
        # An account that is refused only for one tool still serves the others.
        if denial.status == 401 and not isinstance(denial, Challenged):
            accounts.set_accepted(access.account, False)
        cause = f"The server refuses the account, with HTTP {denial.status}."
        raise accounts.NeedsAccount(connection, cause) from None


def _open(
    connection: Connection, holder: int | str, *secrets: str
) -> AbstractContextManager["Link"]:
    upstream = upstream_with(connection, *secrets)
    release_connection()
    return _pool().link(f"{connection.pk}:{holder}", upstream)


@cache
def _pool() -> "Pool":
    # Here, because the SDK takes a second to import, and workers seldom need it.
    from recollect_client._shared.upstream.session import Pool

    return Pool()
