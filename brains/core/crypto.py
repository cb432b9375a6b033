"""Secrets at rest, encrypted with a key that is derived from the installation's secret key."""

import base64

from cryptography.fernet import Fernet, InvalidToken
from django.utils.crypto import salted_hmac


class CannotDecrypt(Exception):
    pass


def encrypt_secret(secret: str) -> str:
    return _fernet().encrypt(secret.encode()).decode()


def decrypt_secret(encrypted: str, secret_key: str | None = None) -> str:
    """Decrypt a secret. Pass `secret_key` for one that another installation encrypted."""
    try:
        return _fernet(secret_key).decrypt(encrypted).decode()
    except InvalidToken:
        raise CannotDecrypt from None


def _fernet(secret_key: str | None = None) -> Fernet:
    key = salted_hmac("recollect.sealing", "key", secret_key, algorithm="sha256").digest()
    return Fernet(base64.urlsafe_b64encode(key))
