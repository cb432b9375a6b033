from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created

from brains.prepared import tune_connection


class BrainsConfig(AppConfig):
    name = "brains"

    def ready(self) -> None:
        connection_created.connect(tune_connection)
        from brains.sso import admin, signals  # noqa: F401
        from brains.tables import check_text_columns

        checks.register(check_text_columns, checks.Tags.models)
