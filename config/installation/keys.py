"""Checks that every machine of an installation has the same secret key.

With another key, a machine could read no stored secret, and would discard every queued job.
"""

from django.db import connection
from django.utils.crypto import salted_hmac

from config.installation.models import Installation
from config.launcher.errors import LaunchError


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
            "This machine's secret key is not the one that the database was set up with. Set "
            "RECOLLECT_SECRET_KEY to that key, which the first machine has in the same variable or "
            "in `secret_key` in its data folder. If it is lost, run "
            "`recollect manage adopt_secret_key`."
        )


def adopt_secret_key() -> None:
    Installation.objects.update_or_create(pk=1, defaults={"key_fingerprint": _fingerprint()})


def _fingerprint() -> str:
    return salted_hmac("recollect.installation", "fingerprint", algorithm="sha256").hexdigest()
