"""Reach a connection's server from the service, as its credential or a user's account."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from brains.core.database import release_connection
from recollect_client._shared.upstream.transport import Denied
from tools.connections import accounts
from tools.connections.credentials import read_credential, upstream_with
from tools.models import Auth, Connection

if TYPE_CHECKING:
    from recollect_client._shared.upstream.session import Link, Pool


@contextmanager
def open_link(connection: Connection, user_id: int) -> Iterator["Link"]:
    """Open the user's own session with the server, which may keep state. May raise `NotSent`."""
    with ExitStack() as stack:

        def enter(secret: str, refresh_token: str = "") -> "Link":
            upstream = upstream_with(connection, secret, refresh_token)
            release_connection()
            return stack.enter_context(_pool().link(f"{connection.pk}:{user_id}", upstream))

        if connection.auth == Auth.CREDENTIAL:
            yield enter(read_credential(connection))
        else:
            yield _as_account(connection, user_id, enter)


def _as_account(
    connection: Connection, user_id: int, enter: Callable[[str, str], "Link"]
) -> "Link":
    """Open a session with an account. If its access token is refused, refresh that once."""
    access = accounts.access_for(connection, user_id)
    try:
        try:
            link = enter(access.secret, access.refresh_token)
        except Denied as denial:
            if not (access.account.is_oauth and denial.status == 401):
                raise
            access = accounts.refresh(connection, user_id, access.account)
            link = enter(access.secret, access.refresh_token)
    except Denied as denial:
        if denial.status == 401:
            accounts.set_accepted(access.account, False)
        cause = f"The server refuses the account, with HTTP {denial.status}."
        raise accounts.NeedsAccount(connection, cause) from None
    accounts.set_accepted(access.account, True)
    return link


@cache
def _pool() -> "Pool":
    # Here, because the SDK takes a second to import, and workers seldom need it.
    from recollect_client._shared.upstream.session import Pool

    return Pool()
