from typing import Any

from django.core.management.base import BaseCommand

from memory.tasks import sweep


class Command(BaseCommand):
    help = "Queue the learning and indexing that is due, without waiting for the next minute."
    requires_system_checks = []

    def handle(self, *args: Any, **options: Any) -> None:
        sweep()
