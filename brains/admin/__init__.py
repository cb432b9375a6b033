"""Importing each module registers its pages."""

from brains.admin import brains, records, repositories, tokens  # noqa: F401
