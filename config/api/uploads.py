"""Uploads take turns and let hooks' questions go first, since a prompt waits only for those."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    ExitStack,
    asynccontextmanager,
    nullcontext,
    suppress,
)

from django.http import HttpRequest

# An upload may be huge, or wait for a lock. After this the next one starts beside it.
_TURN_SECONDS = 1
# Or a steady stream of questions would keep every upload out.
_COURTESY_SECONDS = 0.1
# An upload that has queued for this long lets no question go first, or its sender would give up.
_PATIENCE_SECONDS = 5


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
        loop = asyncio.get_running_loop()
        hurry_at = loop.time() + _PATIENCE_SECONDS
        await self._turn.acquire()
        with ExitStack() as turn:
            turn.callback(self._turn.release)
            turn.callback(loop.call_later(_TURN_SECONDS, turn.close).cancel)
            with suppress(TimeoutError):
                async with asyncio.timeout_at(min(hurry_at, loop.time() + _COURTESY_SECONDS)):
                    await self._no_questions.wait()
            yield
