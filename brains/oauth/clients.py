"""Registered clients. Anyone may register one, so nothing that it says of itself is trusted."""

from typing import Any

from allauth.idp.oidc.adapter import DefaultOIDCAdapter
from allauth.idp.oidc.models import Client
from django.conf import settings
from pydantic import BaseModel, Field, ValidationError

from brains.core.throttling import throttle_rows
from brains.oauth import addresses
from brains.oauth.errors import OAuthError

GRANT_TYPES = ["authorization_code", "refresh_token"]
RESPONSE_TYPES = ["code"]
_MAX_BYTES = 8192
_PER_MINUTE = 60


class Registration(BaseModel):
    """The lists in a client's metadata. allauth checks the rest, but would take these as text."""

    redirect_uris: list[str] = Field(min_length=1, max_length=10)
    post_logout_redirect_uris: list[str] | None = None
    grant_types: list[str] | None = None
    response_types: list[str] | None = None


class ClientAdapter(DefaultOIDCAdapter):  # type: ignore[misc]
    def validate_client_registration(self, *, client: Client, **_: Any) -> None:
        """Give every client the code flow with refresh and no more, whatever it asked for."""
        client.name = _printable(client.name) or "Unnamed client"
        client.data = None
        client.set_grant_types(GRANT_TYPES)
        client.set_response_types(RESPONSE_TYPES)
        client.set_scopes(settings.IDP_OIDC_SCOPE_CHOICES)
        client.set_redirect_uris(addresses.with_any_port(client.get_redirect_uris()))


def check_registration(body: bytes) -> None:
    """Refuse a registration that is too large, unsafe or one too many."""
    if len(body) > _MAX_BYTES:
        message = f"A registration may have at most {_MAX_BYTES:,} bytes. Send fewer fields."
        raise OAuthError("invalid_client_metadata", message)
    try:
        registration = Registration.model_validate_json(body)
    except ValidationError as error:
        fault = error.errors()[0]
        place = fault["loc"][0] if fault["loc"] else "The body"
        raise OAuthError("invalid_client_metadata", f"{place}: {fault['msg']}.") from None
    if registration.grant_types and "authorization_code" not in registration.grant_types:
        message = "Only the authorization_code grant is offered. A script needs an issued token."
        raise OAuthError("invalid_client_metadata", message)
    for address in registration.redirect_uris:
        addresses.check_redirect(address)
    throttle_rows(Client.objects.all(), "created_at", _PER_MINUTE, "Too many clients are new.")


def access_client(client_id: str) -> Client:
    if client := Client.objects.filter(pk=client_id).first():
        return client
    raise OAuthError(
        "invalid_client",
        "This client is not registered, or its registration has expired. Clear its saved sign-in "
        "for this server, or remove the server from it and add it again.",
    )


def _printable(name: str) -> str:
    """Drop the characters that hide or reorder text, and put the rest on one line."""
    words = ("".join(filter(str.isprintable, word)) for word in name.split())
    return " ".join(filter(None, words))
