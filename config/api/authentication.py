from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from brains.access import authenticate_token
from brains.errors import Unauthenticated
from brains.models import Token


def token_from_header(authorization: str | None) -> Token:
    scheme, _, secret = (authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated(
            "No token was sent. Add the header 'Authorization: Bearer <token>'; "
            "the portal's Tokens page issues one."
        )
    return authenticate_token(secret.strip())


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token]:
        token = token_from_header(request.headers.get("Authorization"))
        return token.user, token
