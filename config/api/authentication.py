from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from brains.access import authenticate_token
from brains.errors import Unauthenticated
from brains.models import Token
from config.api.rate import count_request


def token_from_header(authorization: str | None) -> Token:
    scheme, _, secret = (authorization or "").strip().partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Unauthenticated(
            "No token was sent. Add the header 'Authorization: Bearer <token>'; "
            "the portal's Tokens page issues one."
        )
    token = authenticate_token(secret.strip())
    count_request(token)
    return token


class BearerAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Token]:
        token = token_from_header(request.headers.get("Authorization"))
        return token.user, token
