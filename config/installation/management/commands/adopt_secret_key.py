from typing import Any

from django.core.management.base import BaseCommand

from config.installation.keys import Adoption, adopt_secret_key

_NEWS = {
    Adoption.FIRST: (
        "The database had no secret key on record. It now accepts only this machine's, so start "
        "every other machine with it."
    ),
    Adoption.REPLACED: (
        "The installation now uses this machine's secret key. Restart every other machine "
        "with it.\nWhat the former key encrypted must be entered again: providers' keys, "
        "tools' credentials and second factors.\nTo go back, run this with the former key."
    ),
    Adoption.UNCHANGED: "This machine's secret key is the installation's. Nothing changed.",
}


class Command(BaseCommand):
    help = "Make this machine's secret key the installation's, after the former one was lost."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(_NEWS[adopt_secret_key()])
