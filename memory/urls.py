"""The portal's routes to memory, grouped by the module of their view."""

from django.urls import include, path, re_path

from memory.views import claims, search, settings, sources

_IN_BRAIN = [
    path("search/", search.search, name="search"),
    path("ask/", search.ask, name="ask"),
    path("explain/", search.explain, name="explain"),
    path("graph/", search.graph, name="graph"),
    path("claims/", claims.claims, name="claims"),
    path("claims/new/", claims.new_claim, name="new_claim"),
    path("claims/<uuid:claim_id>/", claims.claim, name="claim"),
    path("claims/<uuid:claim_id>/correct/", claims.correct, name="correct"),
    path("review/", claims.review, name="review"),
    path("review/decide/", claims.decide, name="decide"),
    path("review/undo/", claims.undo, name="undo"),
    path("sources/<uuid:source_id>/withdraw/", claims.withdraw_learned, name="withdraw_source"),
    path("devices/<uuid:device_id>/withdraw/", claims.withdraw_learned, name="withdraw_device"),
    path("claims/<uuid:claim_id>/erase/", claims.erase_claim, name="erase_claim"),
    path("sources/<uuid:source_id>/erase/", claims.erase_source, name="erase_source"),
    path("erase/", claims.erase_text, name="erase_text"),
    path("sessions/", sources.sessions, name="sessions"),
    path("sources/", sources.sources, name="sources"),
    path("sources/upload/", sources.upload, name="upload"),
    path("sources/indexed/", sources.indexed, name="indexed"),
    path("sources/<uuid:source_id>/", sources.source, name="source"),
    path("sources/<uuid:source_id>/share/", sources.share, name="share_source"),
    path("explain/threshold/", settings.threshold, name="threshold"),
    path("embeddings/", settings.embeddings, name="embeddings"),
    path("usage/", settings.usage, name="usage"),
    path("budgets/", settings.budgets, name="budgets"),
    path("capture/", settings.capture, name="capture"),
    path("learning/", settings.learning, name="learning"),
    path("learning/agents/", settings.set_learning, name="set_learning"),
    path("learning/retry/", settings.retry_model, name="retry_model"),
    path("learning/predicates/", settings.predicates, name="predicates"),
]

_SHORT_ID = r"(?P<prefix>[0-9a-f]{8,32})"
_POSITION = r"(?P<position>[0-9]{1,9})"

urlpatterns = [
    path("brains/<slug:slug>/", include(_IN_BRAIN)),
    path("brains/<slug:slug>/", include("memory.wiki.urls")),
    path("search/", search.search_all, name="search_all"),
    re_path(rf"^c/{_SHORT_ID}$", search.short_claim, name="short_claim"),
    re_path(rf"^s/{_SHORT_ID}/{_POSITION}$", search.short_passage, name="short_passage"),
]
