"""The plugin's requests take turns. A prompt waits for its question, so those go before uploads."""

import asyncio
import os
import sys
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

# A request may be huge, or wait for a lock. After this long the next one starts beside it.
_QUESTION_SECONDS, _UPLOAD_SECONDS = 0.2, 1.0
# An upload that has waited this long lets no question go first, or its sender would give up.
_PATIENCE_SECONDS = 8.0


class RequestQueue:
    def __init__(self) -> None:
        self._questions = asyncio.Semaphore(_questions_at_once())
        self._uploads = asyncio.Semaphore(1)
        self._unanswered = 0
        self._all_answered = asyncio.Event()
        self._all_answered.set()

    def turn_for(self, request: HttpRequest) -> AbstractAsyncContextManager[None]:
        if request.path.endswith("/plugin/capture"):
            return self._upload()
        return self._question() if request.path.endswith("/plugin/context") else nullcontext()

    @asynccontextmanager
    async def _question(self) -> AsyncIterator[None]:
        self._unanswered += 1
        self._all_answered.clear()
        try:
            with await _take(self._questions) as turn:
                _end_after(turn, _QUESTION_SECONDS)
                yield
        finally:
            self._unanswered -= 1
            if not self._unanswered:
                self._all_answered.set()

    @asynccontextmanager
    async def _upload(self) -> AsyncIterator[None]:
        hurry_at = asyncio.get_running_loop().time() + _PATIENCE_SECONDS
        with await _take(self._uploads) as turn:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(hurry_at):
                    await self._all_answered.wait()
            _end_after(turn, _UPLOAD_SECONDS)
            yield


def _questions_at_once() -> int:
    """With more than there are cores, all finish late. Waiting for an endpoint takes no core."""
    return sys.maxsize if settings.EMBEDDING_URL else max(2, os.cpu_count() or 1)


async def _take(turns: asyncio.Semaphore) -> ExitStack:
    await turns.acquire()
    turn = ExitStack()
    turn.callback(turns.release)
    return turn


def _end_after(turn: ExitStack, seconds: float) -> None:
    turn.callback(asyncio.get_running_loop().call_later(seconds, turn.close).cancel)
