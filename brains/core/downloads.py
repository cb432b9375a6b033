"""Answer a request with a file that may be too large for memory."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest

_CHUNK_BYTES = 2**18


def as_download(
    request: HttpRequest, write: Callable[[IO[bytes]], object], *, name: str, content_type: str
) -> FileResponse:
    """Have `write` fill a temporary file, and send that.

    A slow download then keeps no connection to the database, and no snapshot.
    """
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        write(file)
        on_failure.pop_all()
    file.seek(0)
    response = FileResponse(file, as_attachment=True, filename=name, content_type=content_type)
    if isinstance(request, ASGIRequest):  # There Django would first read it all into memory.
        response.streaming_content = _chunks(file)
    return response


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(file.read)(_CHUNK_BYTES):
        yield chunk
