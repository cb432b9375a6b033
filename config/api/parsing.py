"""Reading request bodies: as JSON, and only up to a size limit."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from typing import IO, Any

from django.conf import settings
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer
from rest_framework.request import Request

from brains.core.errors import Invalid, TooLarge
from brains.core.operation import TOO_DEEP, check_json_size
from config.api.errors import response_for
from recollect_client._shared.text import clean_json

Message = Mapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Any, Any, Any], Awaitable[None]]

LARGEST_UPLOAD = 64 * 1024 * 1024
_LINGER_SECONDS = 10


def read_json(stream: IO[bytes] | Any) -> Any:
    """Parse a request body, replacing the characters that PostgreSQL cannot store."""
    limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
    body = stream.read(limit + 1)
    if len(body) > limit:
        raise _too_large(limit)
    try:
        value = json.loads(body, parse_constant=_finite, parse_float=_finite)
    except ValueError as error:  # Also for bytes that are not Unicode.
        raise Invalid(f"The request's body is not valid JSON: {error}.") from error
    except RecursionError as error:
        raise Invalid(TOO_DEEP) from error
    check_json_size(value)
    return clean_json(value)


def _finite(text: str) -> float:
    """Parse a number, refusing NaN and 1e999: neither PostgreSQL nor a response can hold them."""
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is not finite")
    return number


class JSONBodyParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        return read_json(stream)


class AlwaysJSON(BaseContentNegotiation):
    """The API speaks only JSON, so `curl -d` works without a Content-Type header."""

    def select_parser(self, request: Request, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Request, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type


class BodyLimit:
    """ASGI middleware that refuses a large body as it arrives. Django would spool it all."""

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
    response = response_for(path, _too_large(limit))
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


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"The request is larger than {limit >> 20} MiB. Send it in parts.")
