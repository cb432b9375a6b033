from django.urls import include, path, re_path

from memory.views import (
    asking,
    claims,
    curation,
    embeddings,
    erasure,
    graph,
    policies,
    recall,
    short_links,
    sources,
    uploads,
    usage,
)

_IN_BRAIN = [
    path("search/", recall.search, name="search"),
    path("ask/", asking.ask, name="ask"),
    path("explain/", recall.explain, name="explain"),
    path("explain/threshold/", recall.threshold, name="threshold"),
    path("claims/", claims.claims, name="claims"),
    path("claims/new/", claims.new_claim, name="new_claim"),
    path("claims/<uuid:claim_id>/", claims.claim, name="claim"),
    path("claims/<uuid:claim_id>/correct/", curation.correct, name="correct"),
    path("claims/<uuid:claim_id>/erase/", erasure.erase_claim, name="erase_claim"),
    path("review/", curation.review, name="review"),
    path("review/decide/", curation.decide, name="decide"),
    path("review/undo/", curation.undo, name="undo"),
    path("sessions/", sources.sessions, name="sessions"),
    path("sources/", sources.sources, name="sources"),
    path("sources/upload/", uploads.upload, name="upload"),
    path("sources/indexed/", sources.indexed, name="indexed"),
    path("graph/", graph.graph, name="graph"),
    path("sources/<uuid:source_id>/", sources.source, name="source"),
    path("sources/<uuid:source_id>/share/", sources.share, name="share_source"),
    path("sources/<uuid:source_id>/erase/", erasure.erase_source, name="erase_source"),
    path("sources/<uuid:source_id>/withdraw/", curation.withdraw_learned, name="withdraw_source"),
    path("devices/<uuid:device_id>/withdraw/", curation.withdraw_learned, name="withdraw_device"),
    path("erase/", erasure.erase_text, name="erase_text"),
    path("embeddings/", embeddings.embeddings, name="embeddings"),
    path("usage/", usage.usage, name="usage"),
    path("budgets/", usage.budgets, name="budgets"),
    path("capture/", policies.capture, name="capture"),
    path("learning/", policies.learning, name="learning"),
    path("learning/agents/", policies.set_learning, name="set_learning"),
    path("learning/retry/", policies.retry_model, name="retry_model"),
    path("learning/predicates/", policies.predicates, name="predicates"),
]

_SHORT_ID = r"(?P<prefix>[0-9a-f]{8,32})"

urlpatterns = [
    path("brains/<slug:slug>/", include(_IN_BRAIN)),
    re_path(rf"^c/{_SHORT_ID}$", short_links.claim, name="short_claim"),
    re_path(
        rf"^s/{_SHORT_ID}/(?P<position>[0-9]{{1,9}})$", short_links.passage, name="short_passage"
    ),
]
