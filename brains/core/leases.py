"""Leases: locks that last across transactions, for work that waits for another server.

A session's advisory lock would stay behind on whichever connection a pooler happened to lend.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from django.core.cache import cache
from django.db import Error, connection, transaction

from brains.core.database import Lock, advisory_lock

LEASE_SECONDS = 15
_RENEW_SECONDS = 3


@contextmanager
def try_lease(lock: Lock, *keys: object) -> Iterator[bool]:
    """Try to hold a lease for the block. If its holder dies, it ends within `LEASE_SECONDS`."""
    name, holder = ":".join(map(str, ["lease", lock, *keys])), uuid4()
    with transaction.atomic():
        advisory_lock(lock, *keys)  # The cache would give an expired entry to all who ask at once.
        is_ours = cache.add(name, holder, LEASE_SECONDS)
    if not is_ours:
        yield False
        return
    is_done = threading.Event()
    renewer = threading.Thread(target=_renew, args=[name, is_done], name="lease", daemon=True)
    renewer.start()
    try:
        yield True
    finally:
        is_done.set()
        renewer.join()
        with transaction.atomic():
            advisory_lock(lock, *keys)
            if cache.get(name) == holder:
                cache.delete(name)


def _renew(name: str, is_done: threading.Event) -> None:
    while not is_done.wait(_RENEW_SECONDS):
        with suppress(Error):  # The database may be back before the lease ends.
            cache.touch(name, LEASE_SECONDS)
        connection.close()
