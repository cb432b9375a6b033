"""Watches for a transaction that is open while a file is converted or an endpoint embeds."""

import traceback
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from django.db import connections

from memory.documents import extraction
from memory.embeddings.embedding import Embedder
from memory.search import sql


@contextmanager
def watching_slow_work():
    """Yield the kinds of slow work `seen`, and the stacks of those done `in_transaction`."""
    watch = SimpleNamespace(seen=[], in_transaction=[])
    connection = connections["default"]  # The test's own, though another thread may embed.
    convert, embed = extraction._run_converter, Embedder._embed

    def note(kind):
        watch.seen.append(kind)
        # The first block is the test's. Inside it, `prefer_indexes` opens none of its own.
        if len(connection.atomic_blocks) > 1 or sql._is_applied.get():
            watch.in_transaction.append("".join(traceback.format_stack(limit=12)))

    def watched_convert(*arguments):
        note("conversion")
        return convert(*arguments)

    def watched_embed(embedder, *arguments, **options):
        if embedder.is_remote:
            note("endpoint")
        return embed(embedder, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extraction, "_run_converter", watched_convert)
        patch.setattr(Embedder, "_embed", watched_embed)
        yield watch
