"""Secrets at rest, encrypted with a key that is derived from the installation's secret key."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


class CannotUnseal(Exception):
    pass


def seal(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def unseal(sealed: str) -> str:
    try:
        return _fernet().decrypt(sealed).decode()
    except InvalidToken:
        raise CannotUnseal from None


def _fernet() -> Fernet:
    key = salted_hmac("recollect.sealing", "key", algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
