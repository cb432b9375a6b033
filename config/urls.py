from django.contrib import admin
from django.urls import include, path, re_path

from config import health, home
from config.api import errors, mcp, openapi, rest
from config.monitoring.metrics import metrics
from runners import client_wheel, pairing

handler500 = errors.server_error

urlpatterns = [
    path("healthz", health.healthz),
    path("metrics", metrics),
    path("api/openapi.json", openapi.document, name="openapi"),
    path("api/pairing/start", pairing.StartView.as_view()),
    path("api/pairing/poll", pairing.PollView.as_view()),
    path("api/brains/<slug:slug>/mcp/agent", mcp.agent, name="mcp"),
    path("api/brains/<slug:slug>/<slug:family>/<slug:verb>", rest.OperationView.as_view()),
    re_path(r"^api/", errors.unknown_route),
    path("accounts/", include("brains.sso.urls")),
    path("client/<str:filename>", client_wheel.download, name="client_wheel"),
    path("admin/", admin.site.urls),
    path("brains/<slug:slug>/", home.home, name="home"),
    path("", include("config.exports.urls")),
    path("", include("brains.urls")),
    path("", include("memory.urls")),
    path("", include("skills.urls")),
    path("", include("coordination.urls")),
    path("", include("tools.urls")),
    path("", include("runners.urls")),
]
