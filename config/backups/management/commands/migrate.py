"""Django's `migrate`, with the precautions that starting the server takes."""

from typing import Any

from django.core.management.commands import migrate

from config.launcher.migrating import ready_to_migrate


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        only_looks = options["plan"] or options["check_unapplied"]
        with ready_to_migrate(backs_up=not only_looks):
            super().handle(*args, **options)
