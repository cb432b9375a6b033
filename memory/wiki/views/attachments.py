"""Upload, serve and remove a page's files."""

import base64
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect
from django.utils.cache import get_conditional_response
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST, require_safe

from brains.core.actors import Actor
from brains.core.errors import invalid_argument
from brains.core.operation import invoke
from brains.core.portal import in_brain
from memory.access import access_attachment, access_page
from memory.wiki import operations
from memory.wiki.attachments import content_of
from memory.wiki.files import LARGEST_ATTACHMENT, OTHER_TYPE, SVG

_PROTECTIVE_HEADERS = {
    # Should a browser open the file after all, it runs no script and has an origin of its own.
    "Content-Security-Policy": (
        "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    # The browser asks each time, so that an erasure or a lost role takes effect at once.
    "Cache-Control": "private, no-cache",
}


@require_POST
@in_brain
def attach(request: HttpRequest, actor: Actor) -> HttpResponse:
    if not (file := request.FILES.get("file")):
        raise invalid_argument("file", "Choose a file to attach.")
    arguments = {
        "page": request.POST.get("page") or None,
        "filename": file.name,
        "content_base64": base64.b64encode(file.read(LARGEST_ATTACHMENT + 1)).decode(),
    }
    added = invoke(operations.ADD_ATTACHMENT, actor, arguments)
    return JsonResponse({"markdown": added.markdown, "warnings": added.warnings})


@in_brain
@require_safe
def attachment(request: HttpRequest, actor: Actor, attachment_id: UUID) -> HttpResponseBase:
    """Serve a file. Images that cannot hold a script open in the browser; the rest download."""
    found = access_attachment(actor, attachment_id)
    tag = f'"{found.pk.hex}-{found.size}"'
    response = get_conditional_response(request, etag=tag)
    response = response or HttpResponse(content_of(found), found.media_type)
    disposition = content_disposition_header(
        found.media_type in (OTHER_TYPE, SVG), found.source.title
    )
    for name, value in {
        **_PROTECTIVE_HEADERS,
        "ETag": tag,
        "Content-Disposition": disposition,
    }.items():
        response[name] = str(value)
    return response


@require_POST
@in_brain
def detach(request: HttpRequest, actor: Actor, page_id: UUID) -> HttpResponse:
    page = access_page(actor, page_id)
    removed = invoke(operations.REMOVE_ATTACHMENT, actor, {"id": request.POST.get("id")})
    messages.success(request, f"{removed.name} was removed. The page's history keeps it.")
    return redirect(page)
