import base64
from typing import Any, NamedTuple

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from brains.actors import Actor, Right
from brains.errors import Invalid, TooLarge
from brains.operation import invoke
from brains.portal import in_brain
from memory import operations
from memory.forms import UploadForm
from memory.sources.schemas import ImportOutput
from recollect_client._file_kinds import LARGEST_FILE


class Outcome(NamedTuple):
    name: str
    stored: ImportOutput | None = None
    problem: str = ""


@in_brain
def upload(request: HttpRequest, actor: Actor) -> HttpResponse:
    """The page's script posts one file at a time, to show progress, and gets only its row."""
    actor.require(Right.CONTRIBUTE)
    form = UploadForm(request.POST if request.method == "POST" else None)
    scope = {k: v for k, v in form.cleaned_data.items() if v != ""} if form.is_valid() else None
    files = request.FILES.getlist("files") if scope is not None else []
    context = {"form": form, "outcomes": [_import(actor, file, scope or {}) for file in files]}
    is_one_of_several = "X-Upload" in request.headers
    return render(request, f"memory/{'_uploaded' if is_one_of_several else 'upload'}.html", context)


def _import(actor: Actor, file: "UploadedFile[bytes]", scope: dict[str, Any]) -> Outcome:
    name = file.name or "upload"
    content = base64.b64encode(file.read(LARGEST_FILE + 1)).decode()
    arguments = {"title": name, "filename": name, "content_base64": content, **scope}
    try:
        return Outcome(name, invoke(operations.IMPORT_SOURCE, actor, arguments))
    except (Invalid, TooLarge) as error:
        return Outcome(name, problem=error.message.removeprefix(f"{name} cannot be imported. "))
