from django.http import HttpRequest, HttpResponse

from brains.actors import Actor
from brains.operation import invoke
from brains.portal import in_brain, render_page_or_fragment
from memory.operations import INDEX_STATUS


@in_brain
def embeddings(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"index": invoke(INDEX_STATUS, actor, {})}
    return render_page_or_fragment(
        request, "memory/embeddings.html", "memory/_embedding_status.html", context
    )
