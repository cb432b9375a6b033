from django.http import HttpRequest, HttpResponse

from brains.core.actors import Actor
from brains.core.operation import invoke
from brains.core.portal import in_brain, render_page_or_fragment
from coordination import operations


@in_brain
def working(request: HttpRequest, actor: Actor) -> HttpResponse:
    peers = invoke(operations.BOARD, actor, {}).items
    context = {"peers": sorted(peers, key=lambda peer: (peer.repository or "~", not peer.overlap))}
    page, fragment = "coordination/working.html", "coordination/_board.html"
    return render_page_or_fragment(request, page, fragment, context)
