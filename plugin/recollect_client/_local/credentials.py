"""A device's tokens, and the requests that an agent makes with them.

Pairing gives a lasting `Credential`, which is kept in the OS keychain. An agent trades it for
short-lived tokens, which hooks read from a file because a keychain is slow and may prompt.
"""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from recollect_client._local.connections import Connection
from recollect_client._local.workspace import Workspace
from recollect_client._shared import files
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.terminal import warn

if TYPE_CHECKING:
    from recollect_client._local.http import Rest

TokenKind = Literal["agent", "personal", "runner"]

_SERVICE = "recollect"
_REQUEST_SECONDS = 10
# A token this close to its end might expire on its way to the server.
_EXPIRY_MARGIN_SECONDS = 30


class HookToken(NamedTuple):
    value: str  # Empty if there is no usable token.
    needs_renewal: bool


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
        return _rest(connection, current_token(connection), timeout).post(path, payload, headers)

    try:
        return post()
    except RecollectError as error:
        if error.status != 401 or error.code == "renewal_failed" or connection.environment_token:
            raise
    discard_token(connection)
    return post()


def known_repository(workspace: Workspace) -> str | None:
    """Return the repository's key. Of several names, the server picks the one that it knows."""
    names = workspace.describe_repository(refresh=False)
    remotes = workspace.checkout.remotes() if workspace.checkout else None
    if remotes and (remotes.former or len(remotes.names) > 1):
        names = workspace.describe_repository(refresh=True)
        # If the server is down, the command's own request says so.
        with suppress(RecollectError):
            path = "repository/identify"
            names = post_as_agent(workspace.connection, path, names, timeout=_REQUEST_SECONDS)
    return names.get("repository")


def current_token(connection: Connection) -> str:
    """Return a usable token, renewing one that is past half its life."""
    token = read_token(connection)
    if token.needs_renewal:
        try:
            return renew_token(connection)
        except RecollectError as error:
            if not token.value:
                # Its own code, because a refused renewal says nothing about the caller's request.
                raise RecollectError("renewal_failed", str(error), status=error.status) from error
    return token.value


def renew_token(connection: Connection) -> str:
    """Trade the lasting credential for a new short-lived token, and save that."""
    try:
        if not (credential := Credential(connection, "agent").read()):
            raise RecollectError(
                "no_credential",
                f"The credential for {connection.url} is missing, or the keychain is locked. "
                f"Unlock it, or run `recollect connect {connection.url}` again.",
            )
        answer = _rest(connection, credential).call("token.renew")
    except RecollectError as error:
        # For a hook that is in `await_token`.
        failure = {"code": error.code, "message": error.message, "status": error.status}
        files.write_state(_token_path(connection, "failure"), {"at": time.time(), **failure})
        raise
    # By this machine's clock, which need not agree with the server's.
    now, token, lifetime = time.time(), answer["token"], answer["expires_in"]
    state = {"token": token, "renew_at": now + lifetime / 2, "expires_at": now + lifetime}
    files.write_state(_token_path(connection), state)
    files.remove(_token_path(connection, "failure"))
    return str(token)


def read_token(connection: Connection) -> HookToken:
    """Return the saved token, without touching the network or the keychain."""
    if connection.environment_token:
        return HookToken(connection.environment_token, needs_renewal=False)
    state = files.read_state(_token_path(connection))
    now = time.time()
    if now >= state.get("expires_at", 0) - _EXPIRY_MARGIN_SECONDS:
        return HookToken("", needs_renewal=True)
    return HookToken(state["token"], needs_renewal=now >= state["renew_at"])


def discard_token(connection: Connection) -> None:
    files.remove(_token_path(connection))


def await_token(connection: Connection, *, since: float, timeout: float) -> str:
    """Wait for a renewal that was started at `since`, and raise what it failed with."""
    deadline = time.monotonic() + timeout
    while not (token := read_token(connection).value):
        failure = files.read_state(_token_path(connection, "failure"))
        if failure.get("at", 0) >= since:
            raise RecollectError(failure["code"], failure["message"], status=failure["status"])
        if time.monotonic() >= deadline:
            raise RecollectError("renewing", f"Signing in to {connection.url} is taking long.")
        time.sleep(0.01)
    return token


def _rest(connection: Connection, token: str, timeout: float = _REQUEST_SECONDS) -> "Rest":
    # Every hook reads its token from this module, and few make a request.
    from recollect_client._local.http import Rest

    return Rest(connection.url, connection.brain, token, timeout=timeout)


def _token_path(connection: Connection, suffix: str = "json") -> str:
    return files.client_path("tokens", f"{connection.key}.{suffix}")


class Credential(NamedTuple):
    """Where one lasting token is kept: in the OS keychain, or else in a private file.

    `keyring` is imported late, because hooks run on the standard library alone.
    """

    connection: Connection
    kind: TokenKind

    def read(self) -> str | None:
        return files.read_state(self._path).get("token") or self._read_keychain()

    def replace(self, token: str) -> str:
        """Store the token and revoke the one before it. Return a sentence on where it is."""
        previous = self.read()
        place = self._store(token)
        if previous:
            self._revoke(previous)
        return place

    def end(self) -> bool:
        """Revoke and delete the token. Return whether the server confirmed that."""
        import keyring

        token = self.read()
        if not token:
            warn(f"The token for {self.connection} is missing, or the keychain is locked.")
        has_ended = bool(token and self._revoke(token))
        files.remove(self._path)
        with suppress(Exception):
            keyring.delete_password(_SERVICE, self._account)
        return has_ended

    def _store(self, token: str) -> str:
        import keyring

        # Each keychain backend fails in its own way, and the null backend only pretends to store.
        with suppress(Exception):
            keyring.set_password(_SERVICE, self._account, token)
            if self._read_keychain() == token:
                files.remove(self._path)
                return "The credential is in the OS keychain."
        files.write_state(self._path, {"token": token})
        return f"There is no OS keychain here, so the credential is in {self._path} (0600)."

    def _revoke(self, token: str) -> bool:
        try:
            _rest(self.connection, token).call("token.surrender")
        except RecollectError as error:
            if error.status != 401:
                warn(f"The old token may still work. Revoke it in the portal. {error}")
                return False
        return True

    def _read_keychain(self) -> str | None:
        import keyring

        try:
            return keyring.get_password(_SERVICE, self._account)
        except Exception:
            return None

    @property
    def _account(self) -> str:
        # All data folders of one user share a keychain, and each pairs for itself.
        return f"{self.connection} ({files.file_key(files.data_home())[:8]}){self._suffix}"

    @property
    def _path(self) -> str:
        return files.client_path("credentials", f"{self.connection.key}{self._suffix}.json")

    @property
    def _suffix(self) -> str:
        return "" if self.kind == "agent" else f".{self.kind}"
