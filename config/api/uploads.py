"""Uploads take turns, so that they leave the interpreter to the recalls that prompts wait for."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from django.http import HttpRequest

# After this an upload goes ahead anyway: the one before it may be huge, or wait for a lock.
_PATIENCE_SECONDS = 5


class UploadTurns:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def turn_for(self, request: HttpRequest) -> AsyncIterator[None]:
        has_turn = request.path.endswith("/plugin/capture") and await self._wait()
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    async def _wait(self) -> bool:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                return await self._turn.acquire()
        except TimeoutError:
            return False
