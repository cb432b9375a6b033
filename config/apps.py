from importlib import import_module

from django.contrib.admin.apps import AdminConfig


class ConsoleConfig(AdminConfig):
    default_site = "config.console.Console"

    def ready(self) -> None:
        super().ready()
        # Last, because it replaces what other packages have registered.
        import_module("config.stock_admin")
