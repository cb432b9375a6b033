"""Uploads take turns and let hooks' questions go first, since a prompt waits only for those."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress

from django.http import HttpRequest

# After this an upload goes ahead anyway: the one before it may be huge, or wait for a lock.
_PATIENCE_SECONDS = 8
# Or a steady stream of questions would keep every upload out.
_COURTESY_SECONDS = 0.1


class UploadTurns:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._questions = 0
        self._no_questions = asyncio.Event()
        self._no_questions.set()

    def turn_for(self, request: HttpRequest) -> AbstractAsyncContextManager[None]:
        if request.path.endswith("/plugin/capture"):
            return self._upload()
        return self._question() if request.path.endswith("/plugin/context") else nullcontext()

    @asynccontextmanager
    async def _question(self) -> AsyncIterator[None]:
        self._questions += 1
        self._no_questions.clear()
        try:
            yield
        finally:
            self._questions -= 1
            if not self._questions:
                self._no_questions.set()

    @asynccontextmanager
    async def _upload(self) -> AsyncIterator[None]:
        has_turn = False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    has_turn = await self._turn.acquire()
                async with asyncio.timeout(_COURTESY_SECONDS):
                    await self._no_questions.wait()
            yield
        finally:
            if has_turn:
                self._turn.release()
