"""Encrypts restored secrets under this installation's key, which therefore never changes."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialApp
from django.apps import apps
from django.db.models import Model

from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.models import Tombstone

_PREFIX = "sealed_"
# allauth's tables have no room for a column of ours, so their secrets are inside JSON.
_INSIDE_JSON: dict[tuple[type[Model], str], tuple[str, ...]] = {
    (SocialApp, "settings"): ("sealed_secret",),
    (Authenticator, "data"): ("secret", "seed"),
}


def resealed(sealed: str, former_key: str) -> str:
    """Return a secret sealed with the present key, opening it with the former one if need be."""
    try:
        decrypt_secret(sealed)
    except CannotDecrypt:
        return encrypt_secret(decrypt_secret(sealed, former_key))
    return sealed


def reseal_secrets(former_key: str) -> Counter[str]:
    """Reseal every stored secret. Return how many rows of each kind neither key opens."""
    unreadable: Counter[str] = Counter()
    for model, column in (*_sealed_columns(), *_INSIDE_JSON):
        rows = model._base_manager.all()
        for pk, value in rows.values_list("pk", column):
            try:
                renewed = _renewed(value, _INSIDE_JSON.get((model, column), ()), former_key)
            except CannotDecrypt:
                # The backup's own tombstones have done their work, and nobody can enter one again.
                unreadable[str(model._meta.verbose_name_plural)] += model is not Tombstone
                continue
            if renewed != value:
                rows.filter(pk=pk).update(**{column: renewed})
    return +unreadable


def _renewed(value: Any, keys: tuple[str, ...], former_key: str) -> Any:
    if not keys:
        return value and resealed(value, former_key)
    return value | {key: resealed(value[key], former_key) for key in keys if value.get(key)}


def _sealed_columns() -> Iterator[tuple[type[Model], str]]:
    for model in apps.get_models():
        for field in model._meta.local_fields:
            if field.name.startswith(_PREFIX):
                yield model, field.name
