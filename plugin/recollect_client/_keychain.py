"""Lasting tokens: in the OS keychain, or in a private file where there is none."""

import contextlib
from typing import Literal, NamedTuple

from recollect_client._connections import Connection
from recollect_client._errors import RecollectError
from recollect_client._files import client_path, file_key, read_state, remove, write_state
from recollect_client._home import data_home
from recollect_client._rest import Rest
from recollect_client._terminal import warn

TokenKind = Literal["agent", "personal", "runner"]

_SERVICE = "recollect"
_SURRENDER_SECONDS = 10


class Credential(NamedTuple):
    """The place of one lasting token. A person's is apart from their agents'."""

    connection: Connection
    kind: TokenKind

    def read(self) -> str | None:
        return read_state(self._path).get("token") or self._read_keychain()

    def replace(self, token: str) -> str:
        """Keep the token, and end the one before it. Return where it is, in words."""
        previous = self.read()
        place = self._store(token)
        if previous:
            self._surrender(previous)
        return place

    def end(self) -> bool:
        """Delete the token. Return whether the server is known to refuse it from now on."""
        import keyring

        token = self.read()
        if not token:
            warn(f"The token for {self.connection} is missing, or the keychain is locked.")
        has_ended = bool(token and self._surrender(token))
        remove(self._path)
        with contextlib.suppress(Exception):
            keyring.delete_password(_SERVICE, self._account)
        return has_ended

    def _store(self, token: str) -> str:
        import keyring

        # Each keychain backend fails in its own way, and the null backend only pretends to store.
        with contextlib.suppress(Exception):
            keyring.set_password(_SERVICE, self._account, token)
            if self._read_keychain() == token:
                remove(self._path)
                return "The credential is in the OS keychain."
        write_state(self._path, {"token": token})
        return f"There is no OS keychain here, so the credential is in {self._path} (0600)."

    def _surrender(self, token: str) -> bool:
        url, brain, _ = self.connection
        try:
            Rest(url, brain, token, timeout=_SURRENDER_SECONDS).call("token.surrender")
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
        return f"{self.connection} ({file_key(data_home())[:8]}){self._suffix}"

    @property
    def _path(self) -> str:
        return client_path("credentials", f"{self.connection.key}{self._suffix}.json")

    @property
    def _suffix(self) -> str:
        return "" if self.kind == "agent" else f".{self.kind}"
