"""Queues the plugin's requests. Recall has priority over uploads, as a prompt waits for it.

Each web process has its own queue. Without it, a server that is short of processor time answers
every prompt too late, where it could have let the uploads wait: see the `load` benchmark.
"""

import asyncio
import sys
import time
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)

from django.conf import settings
from django.http import HttpRequest

from config.launcher.congestion import mark_congested

# A process has about one core. With more at once, all would finish late.
_RECALLS = 2
# A request may be huge, or wait for a lock. After this long the next one starts beside it.
_RECALL_SECONDS, _UPLOAD_SECONDS = 0.2, 1.0
# An upload that has waited this long no longer yields to recall, or its sender would give up.
_MAX_UPLOAD_WAIT = 8.0
# Once a recall has waited this long for its turn, jobs yield to it too.
_CONGESTED_WAIT = 0.1


class RequestQueue:
    def __init__(self) -> None:
        # Waiting for an endpoint takes no processor time.
        self._recalls = asyncio.Semaphore(sys.maxsize if settings.EMBEDDING_URL else _RECALLS)
        self._uploads = asyncio.Semaphore(1)
        self._unanswered = 0
        self._all_answered = asyncio.Event()
        self._all_answered.set()

    def turn_for(self, request: HttpRequest) -> AbstractAsyncContextManager[None]:
        """Return a context manager that waits until the request may run."""
        if request.path.endswith("/plugin/capture"):
            return self._upload()
        return self._recall() if request.path.endswith("/plugin/context") else nullcontext()

    @asynccontextmanager
    async def _recall(self) -> AsyncIterator[None]:
        self._unanswered += 1
        self._all_answered.clear()
        arrived = time.monotonic()
        try:
            with await _acquire(self._recalls) as slot:
                if time.monotonic() - arrived > _CONGESTED_WAIT:
                    mark_congested()
                _release_after(slot, _RECALL_SECONDS)
                yield
        finally:
            self._unanswered -= 1
            if not self._unanswered:
                self._all_answered.set()

    @asynccontextmanager
    async def _upload(self) -> AsyncIterator[None]:
        deadline = asyncio.get_running_loop().time() + _MAX_UPLOAD_WAIT
        with await _acquire(self._uploads) as slot:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self._all_answered.wait()
            _release_after(slot, _UPLOAD_SECONDS)
            yield


async def _acquire(slots: asyncio.Semaphore) -> ExitStack:
    """Take a slot. Closing the result releases it, only once however often it is closed."""
    await slots.acquire()
    slot = ExitStack()
    slot.callback(slots.release)
    return slot


def _release_after(slot: ExitStack, seconds: float) -> None:
    slot.callback(asyncio.get_running_loop().call_later(seconds, slot.close).cancel)
