from importlib import import_module
from typing import Any

from django.contrib import admin
from django.contrib.admin.apps import SimpleAdminConfig
from django.core import checks


class ConsoleConfig(SimpleAdminConfig):
    """Django admin, whose pages are registered only when the URLs or the checks need them.

    They import most of the product, which a command or the worker should not have to wait for.
    """

    default_site = "config.console.site.Console"

    def ready(self) -> None:
        super().ready()
        checks.register(_check_admin_pages, checks.Tags.admin)


def register_admin_pages() -> None:
    """Register every model's pages with the admin site. A second call changes nothing."""
    admin.autodiscover()
    # Last, because they replace what other packages have registered.
    import_module("brains.sso.admin")
    import_module("config.console.people")
    import_module("config.console.jobs")


def _check_admin_pages(app_configs: Any, **_: Any) -> list[checks.CheckMessage]:
    """Check all the pages. Django's own check sees only those that are registered by its turn."""
    register_admin_pages()
    return admin.site.check(app_configs)
