"""Brings the database up to date as the server starts."""

from django.core.management import call_command


def migrate() -> None:
    call_command("migrate", interactive=False, verbosity=0)
