"""How commands call a Brain. Each caller picks the token that its kind of work needs."""

import contextlib
import sys
from collections.abc import Iterator
from functools import cache
from typing import Any

from recollect_client._local import connections
from recollect_client._local.connections import Connection
from recollect_client._local.credentials import Credential, current_token, post_as_agent
from recollect_client._local.http import Rest, retry_on_429
from recollect_client._local.login import folder_connection, known_logins, login
from recollect_client._local.workspace import find_workspace
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import can_ask, confirm, tell

# Erasing a string reads the whole Brain.
_REQUEST_SECONDS = 300
_AGENT_REQUEST_SECONDS = 120


class Person:
    """Calls a Brain with the user's own rights, and offers to log in when that is needed."""

    def __init__(self) -> None:
        self.connection = _chosen_brain()
        self._credential = Credential(self.connection, "personal")
        self._token = (
            self.connection.environment_token
            or self._credential.read()
            or self._offer_login(f"This needs you to log in to {self.connection}.")
        )

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        try:
            return self._call(operation, arguments)
        except RecollectError as error:
            if error.status != 401 or self.connection.environment_token:
                raise
        self._token = self._offer_login(f"Your login to {self.connection} has ended.")
        return self._call(operation, arguments)

    def _call(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        url, brain, _ = self.connection
        return Rest(url, brain, self._token, timeout=_REQUEST_SECONDS).call(operation, **arguments)

    def _offer_login(self, problem: str) -> str:
        url = self.connection.url
        if can_ask():
            tell(problem)
            if confirm("Log in now?"):
                with contextlib.redirect_stdout(sys.stderr):
                    picked = login(url, open_browser=True)
                if picked == self.connection and (token := self._credential.read()):
                    return token
        raise RecollectError("login", f"{problem} Run `recollect login {url}`, and pick it.")


class Reader:
    """Calls a Brain with any token at hand: the environment's, this folder's, or a login."""

    def __init__(self) -> None:
        own = connections.environment_connection() or folder_connection()
        self._person = None if own else Person()
        self.connection = own or _chosen_brain()

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        if self._person:
            return self._person.call(operation, **arguments)
        path = operation.replace(".", "/")
        try:
            return retry_on_429(
                lambda left: post_as_agent(self.connection, path, arguments, timeout=left),
                _REQUEST_SECONDS,
            )
        except RecollectError as error:
            if error.status != 401:
                raise
            raise RecollectError(error.code, self.connection.sign_in_notice) from error


class Contributor:
    """Calls a Brain as the user where they have logged in, and otherwise as their agent.

    `slug` may be `personal`, which any of the user's tokens reaches.
    """

    def __init__(self, connection: Connection, slug: str | None = None) -> None:
        self.connection, self.slug = connection, slug or connection.brain
        self._token = connection.environment_token or (
            connection in known_logins() and Credential(connection, "personal").read()
        )
        self.is_agent = not self._token

    def __str__(self) -> str:
        return f"{self.slug} at {self.connection.url}"

    def token(self) -> str:
        return self._token or current_token(self.connection)

    def call(self, operation: str, /, **arguments: Any) -> dict[str, Any]:
        client = Rest(self.connection.url, self.slug, self.token(), timeout=_REQUEST_SECONDS)
        return client.call(operation, **arguments)


def connection_to(brain: str | None, folder: str) -> Connection:
    """Return a connection to the Brain: the environment's, the folder's, or the latest login."""
    workspace, logins = find_workspace(folder), known_logins()
    own = workspace.connection if workspace else connections.environment_connection()
    known = [*filter(None, [own]), *reversed(logins), *connections.connected_folders().values()]
    # Every connection to a server reaches the personal Brain there.
    choices = {each.url if brain else each for each in known}
    is_named = brain not in (None, "personal")
    if is_named:
        known = [each for each in known if each.brain == brain]
    elif len(choices) > 1 and not (own or logins):
        raise RecollectError("configuration", "Run this in a connected folder, or pass --brain.")
    if not known:
        wanted = f"the Brain {brain}" if is_named else "a Brain"
        raise RecollectError(
            "login",
            f"You are not connected to {wanted}. Run `recollect connect URL` in your project, "
            "or `recollect login URL`.",
        )
    return known[0]


def _chosen_brain() -> Connection:
    """Return the environment's Brain, or else this folder's, or else the latest login's."""
    if connection := connections.environment_connection() or folder_connection():
        return connection
    if logins := known_logins():
        return logins[-1]
    if can_ask() and confirm("This needs you to log in. Log in now?"):
        with contextlib.redirect_stdout(sys.stderr):
            return login(None, open_browser=True)
    raise RecollectError("login", "This needs you to log in. Run `recollect login URL`.")


def call_as_agent(connection: Connection, operation: str, /, **arguments: Any) -> dict[str, Any]:
    """Call as the user's agent, so that what a model wrote never passes for a person's."""

    def post(timeout: float) -> dict[str, Any]:
        path = operation.replace(".", "/")
        return post_as_agent(_as_agent(connection), path, arguments, timeout=timeout)

    try:
        return retry_on_429(post, _AGENT_REQUEST_SECONDS)
    except RecollectError as error:
        if error.status != 401:
            raise
    # A long run outlasts a short-lived token.
    _as_agent.cache_clear()
    return retry_on_429(post, _AGENT_REQUEST_SECONDS)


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
