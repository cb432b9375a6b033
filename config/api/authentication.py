"""Bearer tokens, and the limit on each one's requests, for both REST and MCP."""

from django.conf import settings
from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from brains.access import authenticate_token
from brains.core.errors import Unauthenticated
from brains.core.throttling import throttle
from brains.models import Token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token]:
        token = token_from_header(request.headers.get("Authorization"))
        return token.user, token


def token_from_header(authorization: str | None) -> Token:
    scheme, _, secret = (authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated(
            "No token was sent. Add the header 'Authorization: Bearer <token>'; "
            "the portal's Tokens page issues one. An MCP client can sign in with OAuth instead."
        )
    return authenticate_token(secret.strip())


def count_request(token: Token) -> None:
    """Raise `Throttled` if the token is past its limit, which it shares with its renewals."""
    if limit := settings.RATE_LIMIT:
        message = f"This token is past its {limit:,} requests a minute (RECOLLECT_RATE_LIMIT)."
        throttle(token.parent_id or token.pk, limit, message)
