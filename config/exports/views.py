"""The portal's pages for exporting a Brain."""

from functools import partial

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from brains.core.actors import Actor, Right
from brains.core.downloads import as_download
from brains.core.portal import in_brain
from config.exports.exporting import export_as


@in_brain
def export(request: HttpRequest, actor: Actor) -> HttpResponse:
    actor.require(Right.MANAGE)
    return render(request, "exports/export.html")


@never_cache
@require_POST
@in_brain
def download(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    name = f"{actor.brain.slug}-{timezone.now():%Y-%m-%d}.zip"
    write = partial(export_as, actor)
    return as_download(request, write, name=name, content_type="application/zip")
