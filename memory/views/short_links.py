"""The short addresses in an agent's context, which lead to a claim's or a passage's page."""

from collections.abc import Sequence
from typing import NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from brains.core.portal import signed_in
from memory.access import claims_in_any_brain, id_starts_with, sources_in_any_brain
from memory.links import MATCHES_SHOWN
from memory.models.sources import passage_path


class Match(NamedTuple):
    path: str
    label: str
    brain: str


def short_claim(request: HttpRequest, prefix: str) -> HttpResponse:
    claims = claims_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    found = claims.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    return _follow(request, [Match(c.get_absolute_url(), c.text, c.brain.name) for c in found])


def short_passage(request: HttpRequest, prefix: str, position: str) -> HttpResponse:
    sources = sources_in_any_brain(signed_in(request)).filter(id_starts_with(prefix))
    matches = [
        Match(passage_path(s.brain.slug, s.pk, int(position), s.kind), s.title, s.brain.name)
        for s in sources.select_related("brain").order_by("created_at")[:MATCHES_SHOWN]
    ]
    return _follow(request, matches)


def _follow(request: HttpRequest, matches: Sequence[Match]) -> HttpResponse:
    """Go to the only match, or let the reader choose among several."""
    if not matches:
        raise Http404
    if len(matches) == 1:
        return redirect(matches[0].path)
    return render(request, "memory/ambiguous.html", {"matches": matches})
