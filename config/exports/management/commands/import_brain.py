from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management.base import BaseCommand, CommandError, CommandParser

from brains.core.errors import DomainError
from config.exports.importing import ImportOptions, import_brain
from config.exports.records import summarise


class Command(BaseCommand):
    help = "Make a new Brain from an export. The file vouches for its authors, so trust it first."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("file", type=Path, help="an export's zip, or its unpacked folder")
        target = parser.add_mutually_exclusive_group()
        target.add_argument("--slug", help="the new Brain's address (default: the exported one)")
        purpose = "fill this user's empty personal Brain instead"
        target.add_argument("--personal", metavar="USER", help=purpose)
        add("--name", help="the new Brain's name (default: the exported one)")
        add("--manager", metavar="USER", help="make this user its manager")
        purpose = "give what OLD wrote to the account NEW; may be repeated"
        add("--author", action="append", default=[], type=_pair, metavar="OLD=NEW", help=purpose)
        add("--dry-run", action="store_true", help="check it and report, but store nothing")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["personal"] and options["manager"]:
            raise CommandError("A personal Brain has no manager but its owner. Drop --manager.")
        choices = ImportOptions(
            slug=options["slug"],
            name=options["name"],
            manager=_user(options["manager"]),
            owner=_user(options["personal"]),
            authors=dict(options["author"]),
            dry_run=options["dry_run"],
        )
        try:
            imported = import_brain(options["file"], choices)
        except DomainError as error:
            message = f"{options['file']}: {error.message} Nothing was imported."
            raise CommandError(_one_line(message)) from None
        for note in (summarise(imported.manifest), *imported.notes):
            self.stdout.write(_one_line(note))
        if choices.dry_run:
            self.stdout.write("That was a dry run. Nothing was stored.")
        else:
            self.stdout.write(f"Imported: {settings.PUBLIC_URL}{imported.brain.get_absolute_url()}")


def _pair(argument: str) -> tuple[str, str]:
    old, _, new = argument.partition("=")
    if not (old and new):
        raise ArgumentTypeError("give two usernames, as in alice=asmith")
    return old, new


def _user(username: str | None) -> User | None:
    user = User.objects.filter(username=username, is_active=True).first()
    if username is not None and user is None:
        raise CommandError(f"There is no active user '{username}'.")
    return user


def _one_line(text: str) -> str:
    """Escape control characters. A message may quote the file, which must not steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
