"""Sessions that stay open between calls, for threads to use."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from recollect_client._upstream.model import Json, NotSent, Outcome, Upstream
from recollect_client._upstream.session import Session

T = TypeVar("T")

_IDLE_SECONDS = 120
_MOST_IDLE = 32
_LOOK_SECONDS = 0.5


class Link(NamedTuple):
    """A session that has just listed its tools, which shows that it is alive and what it offers."""

    tools: dict[str, Json]
    session: Session
    loop: asyncio.AbstractEventLoop

    def call(
        self, tool: str, arguments: Json, seconds: float, is_cancelled: Callable[[], bool]
    ) -> Outcome:
        """`is_cancelled` is asked twice a second while the call runs."""
        future = asyncio.run_coroutine_threadsafe(
            self.session.call(tool, arguments, seconds), self.loop
        )
        while not wait([future], _LOOK_SECONDS).done:
            if is_cancelled() and future.cancel():
                return Outcome("unknown", message="It was cancelled while it ran.")
        return future.result()


class Pool:
    def __init__(self) -> None:
        self._sessions: dict[str, Session] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="upstreams", daemon=True).start()

    @contextmanager
    def link(self, key: str, upstream: Upstream) -> Iterator[Link]:
        """Raises `NotSent`. Callers who must not share a server's state differ in `key`."""
        link = self._run(self._link(key, upstream))
        try:
            yield link
        finally:
            self._loop.call_soon_threadsafe(self._release, link.session)

    def close(self) -> None:
        self._run(self._close())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _link(self, key: str, upstream: Upstream) -> Link:
        kept = self._sessions.get(key)
        if kept and kept.upstream == upstream:
            try:
                return await self._listed(key, kept)
            except NotSent:
                pass  # The server may have restarted, and listing again does no harm.
        session = self._sessions[key] = Session(upstream)
        self._tasks.add(session.task)
        session.task.add_done_callback(self._tasks.discard)
        if kept and not kept.users:
            kept.close()
        return await self._listed(key, session)

    async def _listed(self, key: str, session: Session) -> Link:
        session.users += 1
        try:
            return Link(await session.list_tools(), session, self._loop)
        except NotSent:
            if self._sessions.get(key) is session:
                del self._sessions[key]
            self._release(session)
            raise

    def _release(self, session: Session) -> None:
        session.users, session.used_at = session.users - 1, time.monotonic()
        if not session.users and session not in self._sessions.values():
            session.close()
        self._close_idle()
        self._loop.call_later(_IDLE_SECONDS + 1, self._close_idle)

    def _close_idle(self) -> None:
        idle = [(each.used_at, key) for key, each in self._sessions.items() if not each.users]
        for rank, (used_at, key) in enumerate(sorted(idle, reverse=True)):
            if rank >= _MOST_IDLE or used_at < time.monotonic() - _IDLE_SECONDS:
                self._sessions.pop(key).close()

    async def _close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=10)
