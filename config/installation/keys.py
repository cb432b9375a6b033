"""The installation's secret key, which all its machines share and a restore never changes.

With another key, a machine could read no stored secret, and would discard every queued job. So
restored secrets are encrypted again under this one.
"""

from collections import Counter
from enum import Enum, auto
from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialApp
from django.apps import apps
from django.db import connection
from django.db.models import Model
from django.utils.crypto import salted_hmac

from brains.core.crypto import CannotDecrypt, decrypt_secret, encrypt_secret
from brains.models import Tombstone
from config.installation.models import Installation
from config.launcher.errors import LaunchError
from config.launcher.home import secret_key_origin

# allauth's tables have no room for a column of ours, so their secrets are inside JSON.
_INSIDE_JSON: dict[tuple[type[Model], str], tuple[str, ...]] = {
    (SocialApp, "settings"): ("sealed_secret",),
    (Authenticator, "data"): ("secret", "seed"),
}


class Adoption(Enum):
    """What adopting a key did to the one on record."""

    FIRST = auto()
    REPLACED = auto()
    UNCHANGED = auto()


def check_secret_key() -> None:
    """Refuse any key but the installation's. The first machine to start decides which that is."""
    Installation.objects.get_or_create(pk=1, defaults={"key_fingerprint": _fingerprint()})
    refuse_another_key()


def refuse_another_key() -> None:
    """Make the same check without writing, on a database of this or any earlier version."""
    if Installation._meta.db_table not in connection.introspection.table_names():
        return
    if Installation.objects.exclude(key_fingerprint=_fingerprint()).exists():
        raise LaunchError(
            "This machine's secret key is not the one that the database was set up with. Replace "
            f"the key in {secret_key_origin()} with the first machine's, which is in its settings "
            "or in `secret_key` in its data folder. If that is lost, run "
            "`recollect manage adopt_secret_key`."
        )


def adopt_secret_key() -> Adoption:
    """Make this machine's key the installation's, and return what that changed."""
    had_another = Installation.objects.exclude(key_fingerprint=_fingerprint()).exists()
    _, is_first = Installation.objects.update_or_create(
        pk=1, defaults={"key_fingerprint": _fingerprint()}
    )
    if is_first:
        return Adoption.FIRST
    return Adoption.REPLACED if had_another else Adoption.UNCHANGED


def _fingerprint() -> str:
    return salted_hmac("recollect.installation", "fingerprint", algorithm="sha256").hexdigest()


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
    fields = ((model, f.name) for model in apps.get_models() for f in model._meta.local_fields)
    sealed = [(model, name) for model, name in fields if name.startswith("sealed_")]
    for model, column in (*sealed, *_INSIDE_JSON):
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
