"""Refuses an oversized body as it arrives. Django would write all of it to disk first."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings

from brains.errors import TooLarge
from config.api.errors import response_for

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Any, Any, Any], Awaitable[None]]

LARGEST_UPLOAD = 64 * 1024 * 1024
_LINGER_SECONDS = 10


def too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request is larger than {limit >> 20} MiB. Send it in parts.")


class BodyLimit:
    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        path, headers = scope.get("path", ""), dict(scope.get("headers", ()))
        is_form = headers.get(b"content-type", b"").startswith(b"multipart/form-data")
        is_upload = is_form and not path.startswith("/api/")
        limit = LARGEST_UPLOAD if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
            await _refuse(path, limit, send, receive if message.get("more_body") else None)
            # On this, Django drops what it has spooled and sends nothing.
            return {"type": "http.disconnect"}

        # The HTTP server has checked that the header is a number.
        if int(headers.get(b"content-length", 0)) > limit:
            await _refuse(path, limit, send, receive)
        else:
            await self._application(scope, receive_within_limit, send)


async def _refuse(path: str, limit: int, send: Send, rest: Receive | None) -> None:
    response = response_for(path, too_large(limit))
    headers = [
        (b"content-type", response["Content-Type"].encode()),
        (b"content-length", b"%d" % len(response.content)),
        (b"connection", b"close"),
    ]
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": response.content, "more_body": True})
    # Most clients read only once they have sent everything. Closing now would reset them.
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            while rest and (await rest()).get("more_body"):
                pass
    await send({"type": "http.response.body"})
