from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.urls import include, path, re_path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from config import health, home
from config.api import errors, openapi, rest
from config.monitoring.metrics import metrics
from runners import client_wheel, pairing

handler500 = errors.server_error


@csrf_exempt
@login_not_required
@require_POST
async def mcp_agent(request: HttpRequest, slug: str) -> HttpResponse:
    # Imported late: the SDK takes a second to load, and every management command loads the URLs.
    from config.api import mcp

    return await mcp.agent(request, slug)


urlpatterns = [
    path("healthz", health.healthz),
    path("metrics", metrics),
    path("api/openapi.json", openapi.document, name="openapi"),
    path("api/pairing/start", pairing.StartView.as_view()),
    path("api/pairing/poll", pairing.PollView.as_view()),
    path("api/brains/<slug:slug>/mcp/agent", mcp_agent, name="mcp"),
    path("api/brains/<slug:slug>/mcp/agent/", mcp_agent),  # People type this address.
    path(
        "api/brains/<slug:slug>/<slug:family>/<slug:verb>",
        rest.OperationView.as_view(),
        name="operation",
    ),
    re_path(r"^api/", errors.unknown_route),
    path("accounts/", include("brains.sso.urls")),
    path("oauth/", include("brains.oauth.urls")),
    path(".well-known/", include("brains.oauth.discovery")),
    path("client/<str:filename>", client_wheel.download, name="client_wheel"),
    path("admin/", admin.site.urls),
    path("brains/<slug:slug>/", home.home, name="home"),
    path("", include("config.exports.urls")),
    path("", include("config.inbox.urls")),
    path("", include("brains.urls")),
    path("", include("memory.urls")),
    path("", include("skills.urls")),
    path("", include("coordination.urls")),
    path("", include("tools.urls")),
    path("", include("runners.urls")),
]
