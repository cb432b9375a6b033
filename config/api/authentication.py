"""Each token's request rate. Counted in this process, so that no request pays for a write."""

import math
import threading
import time
from uuid import UUID

from django.conf import settings
from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from brains.access import authenticate_token
from brains.core.errors import Throttled, Unauthenticated
from brains.models import Token

_MINUTE = 60

_lock = threading.Lock()
# When each token's allowance will be whole again: a request moves that on by its share of a minute.
_whole_at: dict[UUID, float] = {}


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


def count_request(token: Token) -> None:
    if not (limit := settings.RATE_LIMIT):
        return
    key = token.parent_id or token.pk
    with _lock:
        now = time.monotonic()
        owed = max(_whole_at.get(key, now) - now, 0) + _MINUTE / limit
        if round(owed, 6) <= _MINUTE:
            _whole_at[key] = now + owed
            return
    raise Throttled(
        f"This token is past its {limit:,} requests a minute (RECOLLECT_RATE_LIMIT).",
        retry_after=math.ceil(owed - _MINUTE),
    )
