import gc
import os
import sys
import warnings

import django
from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.http import HttpRequest, HttpResponseBase
from django.urls import get_resolver

from config.api.priority import RequestQueue

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# WhiteNoise reads files synchronously, and ours are small enough for that.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")


class _Handler(ASGIHandler):
    """Runs a request in one thread. Django's own changes threads twice for each middleware."""

    _turns = RequestQueue()

    def load_middleware(self, is_async: bool = False) -> None:
        super().load_middleware(is_async=False)

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        async with self._turns.turn_for(request):
            return await sync_to_async(self.get_response)(request)


# After each query, a request waits this long for a busy thread to yield. The default is 5 ms.
sys.setswitchinterval(0.001)
django.setup(set_prefix=False)

from config.api.parsing import BodyLimit  # noqa: E402 (It needs the apps loaded.)

application = BodyLimit(_Handler())


def _warm_up() -> None:
    """Do the slow imports and start on the model now, not during some agent's first prompt."""
    from memory.search.vectors import embed_once_model_is_ready

    get_resolver().url_patterns  # noqa: B018
    gc.freeze()  # Or each full collection would walk all that was imported.
    gc.set_threshold(20_000)  # A request makes thousands of objects, and hardly any cycles.
    embed_once_model_is_ready()


_warm_up()
