"""Importing each module registers its pages."""

from memory.admin import knowledge, policies  # noqa: F401
