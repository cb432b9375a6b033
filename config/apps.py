from importlib import import_module

from django.contrib.admin.apps import AdminConfig


class ConsoleConfig(AdminConfig):
    default_site = "config.console.site.Console"

    def ready(self) -> None:
        super().ready()
        # Last, because they replace what other packages have registered.
        import_module("brains.sso.admin")
        for pages in ("users", "groups", "jobs"):
            import_module(f"config.console.{pages}")
