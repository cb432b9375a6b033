from pathlib import Path
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from brains.access import actor_for_user
from brains.core.actors import Actor, Surface
from brains.core.errors import DomainError
from brains.models import PERSONAL_SLUG, Brain
from config.backups.archive import atomic_file
from config.exports.exporting import export_as, export_for_operator
from config.exports.records import summarise


class Command(BaseCommand):
    help = "Write a Brain to a zip of records and readable Markdown, which import_brain reads."
    requires_system_checks = []  # They would import every view, which takes seconds.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("brain", help=f"a Brain's slug, or '{PERSONAL_SLUG}' with --user")
        parser.add_argument("file", type=Path, help="the zip to write")
        reach = parser.add_mutually_exclusive_group()
        reach.add_argument("--user", help="export what this manager or owner may see")
        purpose = "include everyone's private sessions"
        reach.add_argument("--private-sessions", action="store_true", help=purpose)
        purpose = "replace the file if it exists"
        parser.add_argument("--overwrite", action="store_true", help=purpose)

    def handle(self, *args: Any, **options: Any) -> None:
        slug, path = options["brain"], options["file"]
        if path.exists() and not path.is_file():
            raise CommandError(f"{path} is not a file. Name the zip to write, such as {slug}.zip.")
        if path.exists() and not options["overwrite"]:
            raise CommandError(f"{path} exists. Choose another name, or add --overwrite.")
        try:
            with atomic_file(path) as file:
                if options["user"]:
                    manifest = export_as(_actor(options["user"], slug), file)
                else:
                    private = options["private_sessions"]
                    manifest = export_for_operator(_shared(slug), file, private=private)
        except DomainError as error:
            raise CommandError(f"For {options['user']}: {error.message}") from None
        except OSError as error:
            raise CommandError(f"{path} cannot be written: {error.strerror}.") from None
        self.stdout.write(f"Exported '{slug}' to {path}. {summarise(manifest)}")
        if manifest.withheld_sessions:
            self.stdout.write(
                f"Private sessions left out, but for what claims quote: "
                f"{manifest.withheld_sessions:,}. --private-sessions includes them."
            )


def _shared(slug: str) -> Brain:
    if slug == PERSONAL_SLUG:
        raise CommandError("Each user has a personal Brain. Say whose with --user.")
    if brain := Brain.objects.filter(slug=slug).first():
        return brain
    slugs = Brain.objects.filter(owner=None).values_list("slug", flat=True)
    raise CommandError(f"There is no Brain '{slug}'. There are: {', '.join(slugs) or 'none'}.")


def _actor(username: str, slug: str) -> Actor:
    if user := User.objects.filter(username=username, is_active=True).first():
        return actor_for_user(user, slug, Surface.SERVER)
    raise CommandError(f"There is no active user '{username}'.")
