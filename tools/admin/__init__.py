"""Importing each module registers its pages."""

from tools.admin import connections, groups, vaults  # noqa: F401
