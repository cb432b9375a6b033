"""Set how a connection signs in to its server, and store and read its own secrets.

A secret is fetched for each call, and kept nowhere in the clear.
"""

import json
from collections.abc import Iterable
from urllib.parse import urlencode, urlsplit

from brains.core.actors import Actor
from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.core.database import release_connection
from brains.core.errors import Forbidden, invalid_argument
from recollect_client._shared.redaction.scrubbing import may_be_secret
from recollect_client._shared.upstream.model import NotSent, Upstream
from recollect_client._shared.upstream.vault import VaultLogin, missing_capabilities, read_secret
from tools.connections import schemas
from tools.models import Auth, Connection, Vault, VaultPrefix

# Users' accounts are kept in this folder of a Brain's place in Vault.
ACCOUNTS_FOLDER = "recollect-accounts"
# What keeping accounts takes of Vault's policy, in each part of a KV version 2 engine.
_ACCOUNT_CAPABILITIES = {"data": ["create", "read", "update"], "metadata": ["delete"]}
SIGN_IN_FIELDS = frozenset({"auth", "credential", "oauth", "key_header", "headers"})
_ON_A_RUNNER = "A runner finds its secrets itself. Give them to `recollect runner allow`."


def set_sign_in(
    actor: Actor, connection: Connection, payload: schemas.UpdateConnectionInput
) -> None:
    """Apply what the payload says about signing in, without saving."""
    auth, used_oauth = _chosen_auth(connection, payload), connection.uses_oauth
    if connection.runs_on != Connection.SERVICE:
        if payload.credential or payload.headers:
            raise invalid_argument("credential", _ON_A_RUNNER)
        if auth != Auth.CREDENTIAL:
            raise invalid_argument("auth", f"Accounts work only on the service. {_ON_A_RUNNER}")
    is_new, connection.auth = auth != connection.auth, auth
    if is_new and not (used_oauth and connection.uses_oauth):
        _drop_credential(connection)
    if auth == Auth.CREDENTIAL and "credential" in payload.model_fields_set:
        _drop_credential(connection)
        if credential := payload.credential:
            _set_header(connection, credential)
            _set_secret(connection, credential.secret, credential.vault_path, credential.vault_key)
    if auth == Auth.PERSONAL_KEY and (is_new or payload.key_header):
        _set_header(connection, payload.key_header or schemas.KeyHeader())
    if payload.oauth:
        _set_client(actor, connection, payload.oauth)
    if payload.headers is not None:
        headers = {name: value.get_secret_value() for name, value in payload.headers.items()}
        connection.sealed_headers = encrypt_secret(json.dumps(headers)) if headers else ""


def drop_secrets(connection: Connection) -> None:
    """Remove all that was meant for the connection's former address, without saving."""
    header, scheme = connection.header, connection.scheme
    _drop_credential(connection)
    connection.sealed_headers = ""
    if connection.auth == Auth.PERSONAL_KEY:
        connection.header, connection.scheme = header, scheme


def describe_credential(connection: Connection) -> str | None:
    if connection.vault_path:
        return f"In Vault, at {connection.vault_path}, key {connection.vault_key}"
    return "Stored encrypted" if connection.sealed_secret else None


def read_credential(connection: Connection) -> str:
    """Return the connection's own secret, or "" if it has none. May raise `NotSent`."""
    if not connection.vault_path:
        return connection.sealed_secret and unseal(connection.sealed_secret)
    prefix = _check_vault_prefix(connection)
    release_connection()
    secret = read_secret(
        vault_login(prefix.vault), prefix.mount, connection.vault_path, connection.vault_key
    )
    if not schemas.is_sendable(secret):
        raise NotSent("The secret in Vault is too short, or is not one line of ASCII.")
    return secret


def upstream_with(connection: Connection, secret: str, *also_masked: str) -> Upstream:
    """Return the server's address and headers, with the secret where the server expects it."""
    url, sealed = connection.url, connection.sealed_headers
    headers: dict[str, str] = json.loads(unseal(sealed)) if sealed else {}
    masked = [value for name, value in headers.items() if may_be_secret(name, value)]
    place, scheme = connection.header, connection.scheme
    if connection.uses_oauth:
        place, scheme = "Authorization", "Bearer"
    if secret and place.startswith("?"):
        parts = urlsplit(url)
        query = "&".join(filter(None, [parts.query, urlencode({place[1:]: secret})]))
        url = parts._replace(query=query).geturl()
    elif secret:
        has_scheme = secret.lower().startswith(f"{scheme.lower()} ")
        headers = {name: value for name, value in headers.items() if name.lower() != place.lower()}
        headers[place] = secret if has_scheme else f"{scheme} {secret}".strip()
    secrets = tuple(filter(None, [secret, *also_masked, *masked]))
    return Upstream(url, headers, connection.allows_private, secrets=secrets)


def vault_login(vault: Vault) -> VaultLogin:
    return VaultLogin(
        vault.address,
        unseal(vault.sealed_secret),
        vault.role_id,
        vault.namespace,
        vault.approle_mount,
        vault.ca_certificate,
    )


def check_accounts_policy(login: VaultLogin, prefixes: Iterable[VaultPrefix]) -> None:
    """Raise `NotSent` unless Vault's policy allows accounts in each prefix that keeps them."""
    needed = {
        f"{prefix.mount}/{part}/{prefix.prefix}/{ACCOUNTS_FOLDER}/*": capabilities
        for prefix in prefixes
        if prefix.keeps_accounts
        for part, capabilities in _ACCOUNT_CAPABILITIES.items()
    }
    if needed and (missing := missing_capabilities(login, needed)):
        gaps = "; ".join(f"{', '.join(names)} on {path}" for path, names in missing.items())
        raise NotSent(f"It cannot keep accounts. Add to its policy: {gaps}.")


def unseal(sealed: str) -> str:
    try:
        return decrypt_secret(sealed)
    except CannotDecrypt:
        raise NotSent("The secret was stored under another secret key. Enter it again.") from None


def _chosen_auth(connection: Connection, payload: schemas.UpdateConnectionInput) -> str:
    """Return the way to sign in that the payload names or implies, or else the present one."""
    served_by = {
        "credential": [Auth.CREDENTIAL],
        "oauth": [Auth.OAUTH, Auth.SHARED_OAUTH],
        "key_header": [Auth.PERSONAL_KEY],
    }
    auth: str | None = payload.auth
    for field, ways in served_by.items():
        if getattr(payload, field):
            auth = auth or (connection.auth if connection.auth in ways else ways[0])
            if auth not in ways:
                raise invalid_argument(
                    field, f"It does not go with auth {auth}. Leave one of them out."
                )
    return auth or connection.auth


def _drop_credential(connection: Connection) -> None:
    connection.sealed_secret = connection.vault_path = connection.vault_key = ""
    connection.header = connection.scheme = ""
    connection.client_id = connection.scopes = connection.private_host = ""
    connection.issuer = connection.sealed_registration = ""


def _set_header(connection: Connection, given: schemas.KeyHeader) -> None:
    usual_scheme = "Bearer" if given.header.lower() == "authorization" else ""
    connection.header = given.header
    connection.scheme = usual_scheme if given.scheme is None else given.scheme


def _set_secret(
    connection: Connection, secret: schemas.Secret | None, vault_path: str | None, vault_key: str
) -> None:
    connection.sealed_secret = encrypt_secret(secret.get_secret_value()) if secret else ""
    connection.vault_path = vault_path or ""
    connection.vault_key = vault_key if vault_path else ""
    if vault_path:
        try:
            _check_vault_prefix(connection)
        except NotSent as error:
            raise Forbidden(str(error)) from None


def _set_client(actor: Actor, connection: Connection, given: schemas.OAuthSettings) -> None:
    """Replace the OAuth settings. The client secret stays if it is left out and its id stays."""
    if given.private_host not in ("", connection.private_host) and not actor.user.is_superuser:
        raise Forbidden("Only an administrator of the installation may allow a private host.")
    is_another_client = given.client_id != connection.client_id
    if given.client_secret or given.vault_path or is_another_client:
        _set_secret(connection, given.client_secret, given.vault_path, given.vault_key)
    if is_another_client:
        connection.issuer = ""
    connection.client_id, connection.scopes = given.client_id, given.scopes
    connection.private_host = given.private_host


def _check_vault_prefix(connection: Connection) -> VaultPrefix:
    """Return the Brain's Vault prefix, or raise `NotSent` if the secret's path is outside it.

    Every call checks this, since an administrator may have narrowed the prefix.
    """
    prefix = VaultPrefix.objects.select_related("vault").filter(brain=connection.brain_id).first()
    if prefix is None:
        raise NotSent("This Brain has no place in Vault. An administrator gives it a prefix.")
    if not f"{connection.vault_path}/".startswith(f"{prefix.prefix}/"):
        raise NotSent(f"This Brain may read only Vault paths under {prefix.prefix}/.")
    if ACCOUNTS_FOLDER in connection.vault_path.split("/"):
        raise NotSent(f"{ACCOUNTS_FOLDER}/ holds users' own accounts. Choose another path.")
    return prefix
