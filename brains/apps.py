from django.apps import AppConfig
from django.core import checks


class BrainsConfig(AppConfig):
    name = "brains"

    def ready(self) -> None:
        from brains.erasure.tables import check_text_columns
        from brains.sso import adapters  # noqa: F401 (It connects signal receivers.)

        checks.register(check_text_columns, checks.Tags.models)
