from importlib import import_module

from django.contrib.admin.apps import AdminConfig


class ConsoleConfig(AdminConfig):
    default_site = "config.console.site.Console"

    def ready(self) -> None:
        super().ready()
        # Last, because they replace what other packages have registered.
        import_module("brains.sso.admin")
        import_module("config.console.people")
        import_module("config.console.jobs")
