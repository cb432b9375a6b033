import os
import warnings

from django.core.asgi import get_asgi_application
from django.urls import get_resolver

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
# WhiteNoise reads files synchronously, and ours are small enough for that.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

application = get_asgi_application()


def _warm_up() -> None:
    """Do the slow imports and start on the model now, not during some agent's first prompt."""
    from memory.recall.vectors import embed_once_model_is_ready

    get_resolver().url_patterns  # noqa: B018
    embed_once_model_is_ready()


_warm_up()
