"""Sessions with upstream MCP servers, which stay open between calls.

Threads use `Pool` and `Link`. A `Session` runs only on the pool's event loop.
"""

import asyncio
import json
import logging
import math
import os
import re
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import wait
from contextlib import AsyncExitStack, contextmanager
from typing import IO, Any, Literal, NamedTuple, TypeVar, cast

import anyio
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, UrlElicitationRequiredError
from pydantic import BaseModel

from recollect_client._shared.text import clip
from recollect_client._shared.upstream import keeper, model
from recollect_client._shared.upstream.model import MOST_TOOLS, RESULT_BYTES, Json, NotSent, Outcome
from recollect_client._shared.upstream.sse import SIGNS_OF_SSE, older_client
from recollect_client._shared.upstream.transport import (
    Challenged,
    GuardedTransport,
    watch_challenges,
)

_LIST_SECONDS = 30
_LIST_BYTES = 8 * 1024 * 1024
_INHERITED = ("PATH", "HOME")
_TRUNCATED_CHARACTERS = 64_000
# The SDK makes these up itself when an answer is lost, so they prove nothing about the call.
_LOST = (types.PARSE_ERROR, types.INVALID_REQUEST)
_LOST_STREAM = "SSE stream failed"
# A server that asks its client for something is refused with one of those codes, and hands it on.
_ASKING = re.compile("elicit|sampling|roots", re.IGNORECASE)
_MOST_IDLE = 32
_POLL_SECONDS = 0.5

T = TypeVar("T")

# The SDK logs what it cannot parse, which may be an echoed secret.
for _name in ("mcp.client", "client", "mcp.shared.jsonrpc_dispatcher", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL + 1)


class Session:
    def __init__(self, upstream: model.Upstream) -> None:
        self.upstream = upstream
        self.users, self.used_at = 0, time.monotonic()
        # As the server listed them last. The object is replaced only when they change.
        self.tools: dict[str, Json] = {}
        self._listed_text = ""
        self._mask = model.Mask(upstream.secrets)
        self._http: GuardedTransport | None = None
        self._stderr: IO[str] | None = None
        self._client: Client | None = None
        self._problem = ""
        self._ready = asyncio.Event()
        self._scope = anyio.CancelScope()
        # The SDK's client must be entered and left by one task.
        self.task = asyncio.create_task(self._hold())

    @property
    def may_keep_state(self) -> bool:
        """Whether the server can tell this session from another with the same credential."""
        return not self._http or self._http.has_session_id or self._http.uses_sse

    @property
    def is_denied(self) -> bool:
        """Whether the server's latest answer was HTTP 401."""
        return bool(self._http and self._http.status == 401)

    def close(self) -> None:
        self._scope.cancel()

    async def list_tools(self) -> dict[str, Json]:
        try:
            async with asyncio.timeout(_LIST_SECONDS):
                await self._ready.wait()
                if self._client is None:
                    raise self._failure(f"Cannot connect to the server. {self._problem}")
                return await self._all_pages(self._client)
        except NotSent:
            raise
        except Exception as error:
            raise self._failure(f"Cannot list the server's tools. {self._explain(error)}") from None

    def _failure(self, message: str) -> NotSent:
        return self._http.failure(message) if self._http else NotSent(message)

    async def call(
        self, tool: str, arguments: Json, seconds: float, reports: deque[Json]
    ) -> Outcome:
        """Call a tool, and add to `reports` its progress. May raise `Challenged`."""
        if self._client is None:
            return Outcome("failed", message="The server went away before the call was sent.")

        async def report(progress: float, total: float | None, message: str | None) -> None:
            if math.isfinite(progress + (total or 0)):
                message = message and self._mask(message)[: model.PROGRESS_CHARACTERS]
                reports.append({"progress": progress, "total": total, "message": message})

        challenges = watch_challenges()
        try:
            async with asyncio.timeout(seconds):
                # Not the client's own method, which may send a call again.
                answer = await self._client.session.call_tool(
                    tool, arguments, progress_callback=report, allow_input_required=True
                )
        except TimeoutError:
            return Outcome("unknown", message=f"No answer came within {seconds:g} s.")
        except Exception as error:
            if challenges == [True]:
                raise Challenged("It answers HTTP 401. Check the credential.", 401) from None
            if isinstance(error, MCPError) and self._is_refusal(error):
                details = self._mask(_as_json(error.error, "message"))
                refusal = _error(self._explain(error)) | {"structuredContent": details}
                return _outcome("tool_error", refusal)
            return Outcome("unknown", message=f"Its answer was lost. {self._explain(error)}")
        if isinstance(answer, types.InputRequiredResult):
            return _outcome("tool_error", _error(self._mask(_asks_for_input(answer))))
        result = _as_json(answer, "result_type", "meta") | {"isError": bool(answer.is_error)}
        return _outcome("tool_error" if answer.is_error else "succeeded", self._mask(result))

    def _is_refusal(self, error: MCPError) -> bool:
        is_lost = error.code in _LOST or error.message.startswith(_LOST_STREAM)
        if error.code == types.INVALID_REQUEST and _ASKING.search(error.message):
            is_lost = False
        is_answer = type(error) in (MCPError, UrlElicitationRequiredError)
        return is_answer and not (is_lost or (self._http and self._http.problem))

    async def _hold(self) -> None:
        async with AsyncExitStack() as stack:
            try:
                transport = await self._transport(stack)
                with self._scope:
                    await self._serve(Client(transport, cache=None, validate_tool_results=False))
            except Exception as error:
                self._problem = self._explain(error)
            finally:
                self._client = self._stderr = None
                self._ready.set()

    async def _serve(self, client: Client) -> None:
        """Keep the client open. If the server refuses it at once, try the older transport."""
        try:
            async with client:
                self._client = client
                self._ready.set()
                await anyio.sleep_forever()
        except Exception:
            http = self._http
            if self._client or not http or http.uses_sse or http.status not in SIGNS_OF_SSE:
                raise
            await self._serve(older_client(self.upstream, http, self.close))

    async def _transport(self, stack: AsyncExitStack) -> Any:
        upstream = self.upstream
        if upstream.url:
            self._http = GuardedTransport(allows_private=upstream.allows_private)
            http = await stack.enter_async_context(self._http.client_for(upstream))
            return streamable_http_client(
                upstream.url,
                http_client=http,
                keep_open_on_network_error=True,
                max_sse_event_size=None,  # The transport limits the whole answer.
            )
        command = list(upstream.command)
        if sys.platform != "win32":
            names = ",".join([*_INHERITED, *upstream.variables])
            command = [sys.executable, "-I", "-S", keeper.__file__, names, *command]
        stderr = tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace")  # noqa: SIM115
        self._stderr = stack.enter_context(stderr)
        parameters = StdioServerParameters(
            command=command[0], args=command[1:], env=upstream.variables, cwd=upstream.folder
        )
        return stdio_client(parameters, cast(Any, stderr))  # On Windows it only wraps a file.

    async def _all_pages(self, client: Client) -> dict[str, Json]:
        listed: list[Json] = []
        cursors: list[str] = []
        while len(listed) <= MOST_TOOLS and len(cursors) <= MOST_TOOLS:
            page = await client.list_tools(cursor=cursors[-1] if cursors else None)
            listed += [_as_json(tool, "meta", "icons") for tool in page.tools]
            if page.next_cursor in cursors:
                raise NotSent("The server repeats a cursor, so its list of tools never ends.")
            if page.next_cursor:
                cursors.append(page.next_cursor)
            elif len(listed) <= MOST_TOOLS and len(text := json.dumps(listed)) <= _LIST_BYTES:
                # Masking a long list takes longer than fetching it.
                if text != self._listed_text:
                    self.tools = {tool["name"]: tool for tool in self._mask(listed)}
                    self._listed_text = text
                return self.tools
            else:
                break
        raise NotSent(f"The server lists more than {MOST_TOOLS} tools, or {_LIST_BYTES >> 20} MiB.")

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"It did not answer within {_LIST_SECONDS} s."
        # Other errors may quote the answer cut short, and half a secret would not be masked.
        is_whole = isinstance(error, OSError) or (
            isinstance(error, MCPError) and error.code != types.PARSE_ERROR
        )
        text = str(error) if is_whole else "Its answer is not valid MCP"
        text = (self._http and self._http.problem) or text
        if self._stderr and isinstance(error, ConnectionClosedError):
            self._stderr.seek(max(0, os.fstat(self._stderr.fileno()).st_size - 64_000))
            if last_words := self._mask(self._stderr.read()).strip()[-300:]:
                text = f"It ended, saying: {last_words}"
        return f"{self._mask(text)[:1000].rstrip('.')}."


def _as_json(message: BaseModel, *left_out: str) -> Json:
    return message.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=set(left_out))


def _error(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _asks_for_input(answer: types.InputRequiredResult) -> str:
    requests = map(_as_json, (answer.input_requests or {}).values())
    questions = [request.get("params", {}).get("message") for request in requests]
    text = "The tool stopped to ask for input, which Recollect cannot pass on."
    return " ".join([text, *(f"It asked: {question}" for question in questions if question)])


def _outcome(state: Literal["succeeded", "tool_error"], result: Json) -> Outcome:
    """Wrap a result, cutting one that is too large down to the ends of its text."""
    if model.is_small_enough(result):
        return Outcome(state, result)
    text = clip(model.text_of_result(result), _TRUNCATED_CHARACTERS)
    clipped = {"content": [{"type": "text", "text": text}], "isError": result["isError"]}
    limits = f"{RESULT_BYTES >> 20} MiB, or {model.MEDIA_RESULT_BYTES >> 20} MiB with media"
    message = f"The result exceeds {limits}, so only its text's ends are kept."
    return Outcome(state, clipped, message, truncated=True)


class Link(NamedTuple):
    """A session that has just listed its tools, which shows that it is alive and what it offers."""

    tools: dict[str, Json]
    # Whether this is the session's first listing, or differs from the one before.
    has_news: bool
    session: Session
    loop: asyncio.AbstractEventLoop

    def call(
        self,
        tool: str,
        arguments: Json,
        seconds: float,
        is_cancelled: Callable[[], bool],
        on_progress: Callable[[Json], None],
    ) -> Outcome:
        """Call a tool. Twice a second, pass on its latest progress and ask `is_cancelled`."""
        reports: deque[Json] = deque(maxlen=1)
        call = self.session.call(tool, arguments, seconds, reports)
        future = asyncio.run_coroutine_threadsafe(call, self.loop)
        while not wait([future], _POLL_SECONDS).done:
            if reports:
                on_progress(reports.pop())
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
    def link(self, key: str, upstream: model.Upstream) -> Iterator[Link]:
        """Yield a live session, or raise `NotSent`. Only callers with the same `key` share one."""
        link = self._run(self._link(key, upstream))
        try:
            yield link
        finally:
            self._loop.call_soon_threadsafe(self._release, link.session)

    def close(self) -> None:
        self._run(self._close())

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _link(self, key: str, upstream: model.Upstream) -> Link:
        kept = self._sessions.get(key)
        if kept and kept.upstream == upstream:
            try:
                return await self._list_tools(key, kept)
            except NotSent:
                pass  # The server may have restarted, and listing again does no harm.
        session = self._sessions[key] = Session(upstream)
        self._tasks.add(session.task)
        session.task.add_done_callback(self._tasks.discard)
        if kept and not kept.users:
            kept.close()
        return await self._list_tools(key, session)

    async def _list_tools(self, key: str, session: Session) -> Link:
        session.users += 1
        try:
            before, tools = session.tools, await session.list_tools()
            return Link(tools, tools is not before, session, self._loop)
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
        self._loop.call_later(model.IDLE_SECONDS + 1, self._close_idle)

    def _close_idle(self) -> None:
        idle = [(each.used_at, key) for key, each in self._sessions.items() if not each.users]
        for rank, (used_at, key) in enumerate(sorted(idle, reverse=True)):
            if rank >= _MOST_IDLE or used_at < time.monotonic() - model.IDLE_SECONDS:
                self._sessions.pop(key).close()

    async def _close(self) -> None:
        while self._sessions:
            self._sessions.popitem()[1].close()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=10)
