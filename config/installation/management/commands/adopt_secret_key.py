from typing import Any

from django.core.management.base import BaseCommand

from config.installation.keys import adopt_secret_key


class Command(BaseCommand):
    help = "Make this machine's secret key the installation's, after the former one was lost."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        if not adopt_secret_key():
            self.stdout.write("This machine's secret key is the installation's. Nothing changed.")
            return
        self.stdout.write(
            "The installation now uses this machine's secret key. Restart every other machine "
            "with it.\nWhat the former key encrypted must be entered again: providers' keys, "
            "tools' credentials and second factors.\nTo go back, run this with the former key."
        )
