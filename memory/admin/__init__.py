"""Importing each module registers its pages."""

from memory.admin import knowledge, policies, wiki  # noqa: F401
