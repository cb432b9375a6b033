"""The short addresses in an agent's context, which lead to a claim's or a passage's page."""

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from brains.portal import signed_in
from memory.access import claims_in_any_brain, id_starts_with, sources_in_any_brain
from memory.models.sources import passage_path


def claim(request: HttpRequest, prefix: str) -> HttpResponse:
    claims = claims_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    if found := claims.order_by("created_at").first():
        return redirect(found)
    raise Http404


def passage(request: HttpRequest, prefix: str, position: str) -> HttpResponse:
    sources = sources_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    if found := sources.order_by("created_at").first():
        return redirect(passage_path(found.brain.slug, found.pk, int(position), found.kind))
    raise Http404
