"""Store a connection's credential, and use it to reach the server from the service.

The secret is fetched for each call, and kept nowhere in the clear.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import TYPE_CHECKING

from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.core.database import release_connection
from brains.core.errors import Forbidden, Invalid
from recollect_client._shared.upstream.model import NotSent, Upstream
from recollect_client._shared.upstream.vault import VaultLogin, read_secret
from tools.connections.schemas import Credential, is_sendable
from tools.models import Connection, Vault, VaultPrefix

if TYPE_CHECKING:
    from recollect_client._shared.upstream.session import Link, Pool


def set_credential(connection: Connection, credential: Credential | None) -> None:
    """Replace or remove the connection's credential, without saving."""
    connection.sealed_secret = connection.vault_path = connection.vault_key = ""
    connection.header = connection.scheme = ""
    if credential is None:
        return
    if connection.runs_on != Connection.SERVICE:
        raise Invalid(
            "credential: A runner finds its secrets itself. Give them to `recollect runner allow`."
        )
    usual_scheme = "Bearer" if credential.header.lower() == "authorization" else ""
    connection.header = credential.header
    connection.scheme = usual_scheme if credential.scheme is None else credential.scheme
    if credential.secret:
        connection.sealed_secret = encrypt_secret(credential.secret.get_secret_value().strip())
        return
    connection.vault_path, connection.vault_key = credential.vault_path or "", credential.vault_key
    try:
        _check_vault_prefix(connection)
    except NotSent as error:
        raise Forbidden(str(error)) from None


def describe_credential(connection: Connection) -> str | None:
    if connection.vault_path:
        return f"In Vault, at {connection.vault_path}, key {connection.vault_key}"
    return "Stored encrypted" if connection.sealed_secret else None


def open_link(connection: Connection, user_id: int) -> "AbstractContextManager[Link]":
    """Open the user's own session with the server, which may keep state. May raise `NotSent`."""
    upstream = _upstream_of(connection)
    release_connection()
    return _pool().link(f"{connection.pk}:{user_id}", upstream)


def vault_login(vault: Vault) -> VaultLogin:
    return VaultLogin(vault.address, _decrypt(vault.sealed_secret), vault.role_id, vault.namespace)


def _upstream_of(connection: Connection) -> Upstream:
    """Return the server's address with its credential as a header, or raise `NotSent`."""
    if connection.vault_path:
        prefix = _check_vault_prefix(connection)
        release_connection()
        secret = read_secret(
            vault_login(prefix.vault), prefix.mount, connection.vault_path, connection.vault_key
        )
        if not is_sendable(secret):
            raise NotSent("The secret in Vault is too short, or is not one line of ASCII.")
    elif connection.sealed_secret:
        secret = _decrypt(connection.sealed_secret)
    else:
        return Upstream(connection.url, allows_private=connection.allows_private)
    has_scheme = secret.lower().startswith(f"{connection.scheme.lower()} ")
    value = secret if has_scheme else f"{connection.scheme} {secret}".strip()
    return Upstream(
        connection.url, {connection.header: value}, connection.allows_private, secrets=(secret,)
    )


def _check_vault_prefix(connection: Connection) -> VaultPrefix:
    """Return the Brain's Vault prefix, or raise `NotSent` if the secret's path is outside it.

    Every call checks this, since an administrator may have narrowed the prefix.
    """
    prefix = VaultPrefix.objects.select_related("vault").filter(brain=connection.brain_id).first()
    if prefix is None:
        raise NotSent("This Brain has no place in Vault. An administrator gives it a prefix.")
    if not f"{connection.vault_path}/".startswith(f"{prefix.prefix}/"):
        raise NotSent(f"This Brain may read only Vault paths under {prefix.prefix}/.")
    return prefix


def _decrypt(sealed: str) -> str:
    try:
        return decrypt_secret(sealed)
    except CannotDecrypt:
        raise NotSent("The secret was stored under another secret key. Enter it again.") from None


@cache
def _pool() -> "Pool":
    # Here, because the SDK takes a second to import, and workers never need it.
    from recollect_client._shared.upstream.session import Pool

    return Pool()
