"""Importing each module registers its pages."""

from memory.admin import embeddings, knowledge, policies, providers  # noqa: F401
