"""Importing each module registers its pages."""

from brains.admin import brains, records  # noqa: F401
