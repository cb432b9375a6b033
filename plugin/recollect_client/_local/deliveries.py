"""Track the answers that a hook asked for and never handed to its host.

A hook keeps a locked file for its question until it has printed the answer. The system releases
the lock however the hook ends, so a file that is free stands for a lost answer, and a file that is
locked for a hook that is still at work. An empty file stands for nothing.
"""

import os
import time
from contextlib import suppress
from typing import Any

from recollect_client._local.connections import Connection
from recollect_client._shared.files import client_path, file_key, open_private, try_to_lock

_MOST_LOST = 50
# A slow server may finish a request after it was told of the loss, so it is told for this long.
_SLOWEST_ANSWER_SECONDS = 120
_KEPT_SECONDS = 35 * 24 * 3600


class Deliveries:
    """The files that one hook holds: its own question's, and those of lost answers."""

    def __init__(self, connection: Connection, session: dict[str, Any], subagent: str = "") -> None:
        names = (connection.key, session["host"], session["id"], session.get("repository") or "")
        self._folder = client_path("deliveries", file_key(*names))
        self._agent = f"agent {subagent}".encode(errors="replace")
        self._held: dict[str, int] = {}
        self._started_at = time.time()
        self._key = ""

    def lost(self, *, of_every_agent: bool = False) -> list[str]:
        """Return the keys of this agent's lost answers, oldest first."""
        with suppress(OSError):
            for key in sorted(os.listdir(self._folder)):
                if len(self._held) < _MOST_LOST:
                    self._hold_if_lost(key, of_every_agent)
        return list(self._held)

    def begin(self) -> str:
        """Return a fresh key, whose answer counts as lost until it is released as answered."""
        self._key = f"{int(self._started_at)}-{os.urandom(8).hex()}"
        with suppress(OSError):
            descriptor = open_private(os.path.join(self._folder, self._key), os.O_RDWR)
            self._held[self._key] = descriptor
            if try_to_lock(descriptor):
                os.write(descriptor, self._agent)
        return self._key

    def release(self, *, was_answered: bool) -> None:
        """Unlock the files. `was_answered` says that the host got the server's answer."""
        for key, descriptor in self._held.items():
            with suppress(OSError):
                age = self._started_at - os.fstat(descriptor).st_mtime
                is_settled = was_answered and (key == self._key or age > _SLOWEST_ANSWER_SECONDS)
                if is_settled:
                    # Another hook may have opened it already, and would get the lock next.
                    os.ftruncate(descriptor, 0)
                os.close(descriptor)
                if is_settled:
                    os.remove(os.path.join(self._folder, key))
        self._held = {}

    def _hold_if_lost(self, key: str, of_every_agent: bool) -> None:
        with suppress(OSError):
            descriptor = os.open(os.path.join(self._folder, key), os.O_RDWR)
            # Size first: locking an empty file would keep its own hook from doing so.
            is_lost = os.fstat(descriptor).st_size and try_to_lock(descriptor)
            agent = os.read(descriptor, 1024) if is_lost else b""
            if agent and (of_every_agent or agent == self._agent):
                self._held[key] = descriptor
            else:
                os.close(descriptor)


def prune_deliveries() -> None:
    """Delete the folders of sessions that have asked nothing for weeks."""
    with suppress(OSError), os.scandir(client_path("deliveries")) as folders:
        for folder in folders:
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                import shutil  # Here, since few hooks get this far.

                shutil.rmtree(folder.path, ignore_errors=True)
