from django.apps import AppConfig
from django.core import checks
from django.db.backends.signals import connection_created

from brains.core.prepared import tune_connection


class BrainsConfig(AppConfig):
    name = "brains"

    def ready(self) -> None:
        connection_created.connect(tune_connection)
        from brains.erasure.tables import check_text_columns
        from brains.sso import adapters  # noqa: F401 (It connects signal receivers.)

        checks.register(check_text_columns, checks.Tags.models)
