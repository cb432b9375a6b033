from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from brains.models import Brain
from runners.example.replay import SLUG, fill_example_brain


class Command(BaseCommand):
    help = "Fill a Brain with example data, by replaying invented sessions."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--user", help="its manager (default: the first administrator)")

    def handle(self, *args: Any, **options: Any) -> None:
        if brain := Brain.objects.filter(slug=SLUG).first():
            news = f"A Brain called '{SLUG}' exists already, and is left as it is:"
        else:
            brain, news = fill_example_brain(_manager(options["user"])), "The example is ready:"
        self.stdout.write(f"{news} {settings.PUBLIC_URL}{brain.get_absolute_url()}")


def _manager(username: str | None) -> User:
    wanted = {"username": username} if username else {"is_superuser": True}
    if user := User.objects.filter(is_active=True, **wanted).order_by("pk").first():
        return user
    if username:
        raise CommandError(f"There is no active user '{username}'.")
    raise CommandError("There is no administrator yet. `recollect up` makes the first.")
