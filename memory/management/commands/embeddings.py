from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from memory.embeddings import embedding
from memory.models import Entry
from memory.search import vectors


class Command(BaseCommand):
    help = (
        "Show the embedding model and its progress over all Brains. Give it the server's settings."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--retry", action="store_true", help="offer refused texts again")
        action.add_argument("--rebuild", action="store_true", help="make every vector anew")

    def handle(self, *args: Any, **options: Any) -> None:
        if options["retry"]:
            vectors.retry_refused()
        if options["rebuild"]:
            try:
                vectors.embed_everything_again()
            except OperationalError as error:
                raise CommandError(f"Nothing was changed. Try again: {error}") from None
        embedding.current(wait=None)
        status = vectors.status_of(Entry.objects.all())
        size = f", {status.dimensions} dimensions" if status.dimensions else ""
        self.stdout.write(f"Model: {status.model}{size}")
        self.stdout.write(f"State: {status.state}")
        self.stdout.write(f"Done: {status.done} of {status.total}, {status.refused} refused")
        self.stdout.write(f"Last error: {status.last_error or 'none'}")
