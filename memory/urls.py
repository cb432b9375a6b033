from django.urls import include, path

from memory.views import claims, overview, sources

_IN_BRAIN = [
    path("", overview.home, name="home"),
    path("search/", overview.search, name="search"),
    path("claims/", claims.claims, name="claims"),
    path("claims/new/", claims.new_claim, name="new_claim"),
    path("claims/<uuid:claim_id>/", claims.claim, name="claim"),
    path("sessions/", sources.sessions, name="sessions"),
    path("sources/", sources.sources, name="sources"),
    path("sources/<uuid:source_id>/", sources.source, name="source"),
]

urlpatterns = [path("brains/<slug:slug>/", include(_IN_BRAIN))]
