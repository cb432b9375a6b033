"""OAuth with a connection's server, through the steps of the MCP SDK.

Every request goes through the address guard, and every failure is a `NotSent`. The SDK takes a
second to import, so other modules import this one where they need it.
"""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

import httpx2
from django.conf import settings
from django.urls import reverse
from mcp.client import oauth as sdk
from pydantic import BaseModel

from brains.core.crypto import encrypt_secret
from brains.core.database import release_connection
from recollect_client._shared.upstream import transport
from recollect_client._shared.upstream.model import NotSent, fingerprint
from tools.connections.credentials import read_credential, unseal
from tools.models import Connection

T = TypeVar("T")

_STEPS = sdk.OAuthSteps()
_TOKEN_SECONDS = 10
_STEP_SECONDS = 30
_UNKNOWN_CLIENT = ("invalid_client", "unauthorized_client")
_PRIVATE = (
    "The server names a loopback, private or link-local address for OAuth. An administrator of "
    "the installation may allow its host, as the connection's private host."
)


class Lapsed(NotSent):
    """The authorization server no longer honours an account's tokens."""


class Client(NamedTuple):
    """What a user's authorization starts from."""

    discovery: sdk.Discovery
    registered: sdk.RegisteredClient
    scopes: list[str]


class _Registration(BaseModel):
    # A fingerprint of the issuer, the redirect URI and the scopes.
    made_for: str
    client: sdk.RegisteredClient


def prepare_client(connection: Connection) -> Client:
    """Find the authorization server, and register with it unless the connection has a client."""
    context = _context(connection)
    discovery = _run(_STEPS.discover(context))
    server = discovery.authorization_server
    _refuse_private(connection, server.token_endpoint, server.revocation_endpoint)
    scopes = _run(_STEPS.select_scopes(context, discovery))
    if connection.client_id:
        client = _given_client(connection, server.issuer)
    else:
        client = _register(connection, discovery, scopes)
    connection.issuer = server.issuer
    connection.unless_changed().update(
        issuer=connection.issuer, sealed_registration=connection.sealed_registration
    )
    return Client(discovery, client, scopes)


def start(connection: Connection) -> sdk.PendingAuthorization:
    return _run(_STEPS.start_authorization(_context(connection), *prepare_client(connection)))


def finish(connection: Connection, pending_json: str, callback_url: str) -> sdk.Tokens:
    """Check the authorization server's answer, and exchange its code for tokens."""
    pending = sdk.PendingAuthorization.model_validate_json(pending_json)
    step = _STEPS.finish_authorization(_context(connection), pending, callback_url)
    return _run_as_client(connection, step)


def parse_tokens(text: str) -> sdk.Tokens:
    return sdk.Tokens.model_validate_json(text)


def refresh(connection: Connection, tokens: sdk.Tokens) -> sdk.Tokens:
    """Return new tokens. Raise `Lapsed` if only linking the account again would help."""
    if connection.client_id:
        # Its secret may have been rotated since.
        client = _given_client(connection, tokens.authorization_server.issuer)
        tokens = tokens.model_copy(update={"client": client})
    return _run_as_client(connection, _STEPS.refresh(_context(connection), tokens))


def revoke(tokens: sdk.Tokens, private_hosts: list[str]) -> None:
    context = _guarded_context(tokens.resource or "", private_hosts, sdk.ServerSettings())
    _run(_STEPS.revoke(context, tokens))


def redirect_uri(issuer: str) -> str:
    """Return the address to register for an issuer. Each has its own, against mix-up attacks."""
    return settings.PUBLIC_URL + reverse("oauth_callback", args=[sdk.issuer_hash(issuer)])


def _context(connection: Connection) -> sdk.StepContext:
    for_any_issuer = redirect_uri("").replace(sdk.issuer_hash(""), "{issuer_hash}")
    chosen = sdk.ServerSettings(
        redirect_uri=for_any_issuer,
        scopes=connection.scopes.split() or None,
        token_timeout=_TOKEN_SECONDS,
    )
    return _guarded_context(connection.url, connection.private_hosts, chosen)


def _guarded_context(
    url: str, private_hosts: list[str], chosen: sdk.ServerSettings
) -> sdk.StepContext:
    def guarded_client() -> httpx2.AsyncClient:
        guard = transport.GuardedTransport(allows_private=False, private_hosts=private_hosts)
        return httpx2.AsyncClient(transport=guard, trust_env=False)

    return sdk.StepContext(
        server_url=url, settings=chosen, client_name="Recollect", http_client_factory=guarded_client
    )


def _refuse_private(connection: Connection, *endpoints: str | None) -> None:
    """Refuse now what the guard would refuse only after a user has signed in."""
    for url in filter(None, endpoints):
        if urlsplit(url).hostname not in connection.private_hosts and transport.is_private(url):
            raise NotSent(_PRIVATE)


def _given_client(connection: Connection, issuer: str) -> sdk.RegisteredClient:
    # Otherwise the server could have the client secret sent wherever it likes.
    if connection.issuer not in ("", issuer):
        raise NotSent(
            "The server names another authorization server than the one that its client id is "
            "for. Give a new client id, or remove this one."
        )
    secret = read_credential(connection) or None
    return sdk.RegisteredClient(issuer=issuer, client_id=connection.client_id, client_secret=secret)


def _register(
    connection: Connection, discovery: sdk.Discovery, scopes: list[str]
) -> sdk.RegisteredClient:
    """Return the client that all users of the connection share, registering it if need be."""
    context, issuer = _context(connection), discovery.authorization_server.issuer
    made_for = fingerprint([issuer, redirect_uri(issuer), scopes])
    if connection.sealed_registration:
        stored = _Registration.model_validate_json(unseal(connection.sealed_registration))
        expiry = stored.client.client_secret_expires_at
        if stored.made_for == made_for and not (expiry and expiry < time.time()):
            context = replace(context, reusable_client=stored.client)
    client = _run(_STEPS.get_client(context, discovery, scopes))
    registration = _Registration(made_for=made_for, client=client)
    connection.sealed_registration = encrypt_secret(registration.model_dump_json())
    return client


def _run_as_client(connection: Connection, step: Coroutine[Any, Any, T]) -> T:
    """Run a step at the token endpoint, which may no longer know the connection's client."""
    try:
        return _run(step)
    except NotSent as failure:
        cause = failure.__cause__
        if isinstance(cause, sdk.OAuthError) and cause.error_code in _UNKNOWN_CLIENT:
            if connection.client_id:
                message = "The authorization server refuses the client id or secret. Check them."
                raise NotSent(message) from None
            connection.unless_changed().update(sealed_registration="")
        if isinstance(cause, sdk.AuthorizationRequiredError):
            raise Lapsed(str(failure)) from None
        raise


def _run(step: Coroutine[Any, Any, T]) -> T:
    release_connection()
    try:
        return asyncio.run(asyncio.wait_for(step, _STEP_SECONDS))
    except TimeoutError:
        raise NotSent(f"OAuth got no answer within {_STEP_SECONDS} s.") from None
    except sdk.OAuthError as error:
        raise NotSent(_explain(error)) from error


def _explain(error: sdk.OAuthError) -> str:
    """Put an error into words. Never the server's own description, which may quote a token."""
    if isinstance(error, sdk.PreRegistrationRequiredError):
        return (
            f"For OAuth, register an application at {error.issuer} with the redirect URI "
            f"{error.redirect_uri}, and give its client id and secret."
        )
    if error.reason == "access_denied":
        return "Access was denied at the authorization server."
    if str(error.__cause__) == transport.NEEDS_ADMINISTRATOR:
        return _PRIVATE
    # Later sentences name settings of the SDK.
    cause = str(error).partition(". ")[0]
    if error.reason == "insecure_server_url":
        return f"{cause}. OAuth needs HTTPS, both at the server and in RECOLLECT_PUBLIC_URL."
    return f"OAuth failed. {cause}."
