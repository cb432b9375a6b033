"""With another key, a machine could read no stored secret, and would discard every queued job."""

from django.utils.crypto import salted_hmac

from config.installation.models import Installation
from config.launcher.errors import LaunchError


def check_secret_key() -> None:
    """The first machine to start decides which key is the installation's."""
    installation, _ = Installation.objects.get_or_create(
        pk=1, defaults={"key_fingerprint": _fingerprint()}
    )
    if installation.key_fingerprint != _fingerprint():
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
