"""The web server's ASGI application."""

import gc
import os
import sys
import warnings

from django.core.asgi import get_asgi_application
from django.urls import get_resolver

from config.env import SETTINGS_MODULE

os.environ.setdefault("DJANGO_SETTINGS_MODULE", SETTINGS_MODULE)
# WhiteNoise reads files synchronously, and ours are small enough for that.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")
# After each query, a request waits this long for a busy thread to yield. The default is 5 ms.
sys.setswitchinterval(0.001)

_django = get_asgi_application()

# These need the apps loaded.
from config.api import mcp  # noqa: E402, F401 (The URLs load it only on first use.)
from config.api.parsing import BodyLimit  # noqa: E402
from config.monitoring.requests import observed  # noqa: E402

application = observed(BodyLimit(_django))

# Do the slow imports now, not during some agent's first prompt.
get_resolver().url_patterns  # noqa: B018
gc.freeze()  # Or each full collection would walk all that was imported.
