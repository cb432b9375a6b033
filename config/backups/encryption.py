"""A backup's passphrase, and the key that is made from it."""

import base64
import getpass
import os
import sys
import unicodedata
from functools import cache

from cryptography.fernet import Fernet
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from config.launcher.errors import LaunchError

VARIABLE = "RECOLLECT_BACKUP_PASSPHRASE"
_LEAST_CHARACTERS = 12


def cipher_for(passphrase: str, salt: bytes) -> Fernet:
    # Keyboards differ in how they compose an accent.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return Fernet(base64.urlsafe_b64encode(Scrypt(salt, 32, n=2**17, r=8, p=1).derive(typed)))


def passphrase() -> str:
    return os.environ.get(VARIABLE) or _ask("Passphrase: ")


def new_passphrase() -> str:
    chosen = passphrase()
    if len(chosen) < _LEAST_CHARACTERS:
        raise LaunchError(f"Choose a passphrase of at least {_LEAST_CHARACTERS} characters.")
    if not os.environ.get(VARIABLE) and _ask("Passphrase again: ") != chosen:
        raise LaunchError("The two passphrases differ. No backup was made.")
    return chosen


@cache  # A restore opens its file twice.
def _ask(prompt: str) -> str:
    if not sys.stdin.isatty():
        raise LaunchError(f"An encrypted backup needs its passphrase. Set {VARIABLE}.")
    return getpass.getpass(prompt)
