"""The page that imports a zip or a folder. Its answer is a stream of progress, then a report."""

import json
from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

from asgiref.sync import sync_to_async
from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from brains.core.actors import Actor, Right
from brains.core.errors import DomainError
from brains.core.operation import invoke
from brains.core.portal import in_brain
from memory.wiki.importing.operations import IMPORT_PAGES
from memory.wiki.operations import ADD_ATTACHMENT
from memory.wiki.views.browsing import parent_choices
from recollect_client._shared.errors import RecollectError
from recollect_client._shared.file_kinds import LARGEST_FILE, TOO_LARGE
from recollect_client._shared.page_files import Folder, read_zip, root_of
from recollect_client._shared.page_import import FolderImport

_OPERATIONS: dict[str, Any] = {each.name: each for each in (IMPORT_PAGES, ADD_ATTACHMENT)}


@in_brain
def import_pages(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    actor.require(Right.CURATE)
    if request.method == "POST":
        # Without the header, nginx would hold the progress back until the end.
        return StreamingHttpResponse(
            _as_lines(_events(request, actor)),
            content_type="application/x-ndjson",
            headers={"X-Accel-Buffering": "no"},
        )
    choices = parent_choices(actor, request.GET.get("parent"))
    context = {"most_files": settings.DATA_UPLOAD_MAX_NUMBER_FILES, **choices}
    return render(request, "wiki/import.html", context)


async def _as_lines(events: Iterator[dict[str, Any]]) -> AsyncIterator[str]:
    """Send each event as it comes. Django would gather all of a synchronous iterator first."""
    while event := await sync_to_async(lambda: next(events, None))():
        yield f"{json.dumps(event)}\n"


def _events(request: HttpRequest, actor: Actor) -> Iterator[dict[str, Any]]:
    parent, preview = request.POST.get("parent") or None, "preview" in request.POST
    try:
        run = FolderImport(
            partial(_call, actor), _uploaded(request), parent=parent, preview=preview
        )
        yield from (progress._asdict() for progress in run.run())
    except RecollectError as error:
        yield {"error": error.message}
        return
    report = run.report()
    noted = [item for item in report["items"] if item["notes"]]
    context = {**report, "noted": noted, "actor": actor}
    yield {"report": render_to_string("wiki/_imported.html", context)}


def _call(actor: Actor, name: str, /, **arguments: Any) -> dict[str, Any]:
    try:
        return dict(invoke(_OPERATIONS[name], actor, arguments).model_dump(mode="json"))
    except DomainError as error:
        raise RecollectError(error.code, error.message, status=error.status) from None


def _uploaded(request: HttpRequest) -> Folder:
    if archive := request.FILES.get("zip"):
        return read_zip(archive.open("rb"))
    # A browser posts only the name of each file in a folder, so the page adds their paths.
    files = request.FILES.getlist("files")
    paths = [unquote(path) for path in request.POST.get("paths", "").split()]
    if not files or len(files) != len(paths):
        raise RecollectError("invalid", "Choose a zip or a folder.")
    folder, root = Folder(), root_of(paths)
    for path, file in zip(paths, files, strict=True):
        if path.startswith(root):
            problem = TOO_LARGE if (file.size or 0) > LARGEST_FILE else ""
            folder.add(path.removeprefix(root), partial(_content_of, file), problem)
    return folder


def _content_of(file: "UploadedFile[bytes]") -> bytes:
    return b"".join(file.chunks())
