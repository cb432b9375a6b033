"""The portal's pages for exporting a Brain."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.portal import in_brain
from config.exports.exporting import export_as

_CHUNK_BYTES = 2**18


@in_brain
def export(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    return render(request, "exports/export.html")


@never_cache
@require_POST
@in_brain
def download(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    # Through a file, so that a slow download holds no snapshot of the database open.
    with ExitStack() as on_failure:
        file = on_failure.enter_context(TemporaryFile())
        export_as(actor, file)
        on_failure.pop_all()
    file.seek(0)
    name = f"{actor.brain.slug}-{timezone.now():%Y-%m-%d}.zip"
    response = FileResponse(file, as_attachment=True, filename=name)
    if isinstance(request, ASGIRequest):  # There Django would first read it all into memory.
        response.streaming_content = _chunks(file)
    return response


async def _chunks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(file.read)(_CHUNK_BYTES):
        yield chunk
