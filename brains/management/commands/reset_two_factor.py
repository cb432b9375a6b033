from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from brains.services.accounts import find_user, reset_two_factor


class Command(BaseCommand):
    help = "Turn off a user's two-factor sign-in, so that their password alone lets them in."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, username: str, **options: Any) -> None:
        user = find_user(username)
        if user is None:
            raise CommandError(f"There is no user '{username}'.")
        news = "is now off" if reset_two_factor(user) else "was not on"
        self.stdout.write(f"Two-factor sign-in {news} for {username}.")
