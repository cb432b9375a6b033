from django.urls import include, path

from memory.wiki.views import editing, reading, topics

# What changes a page names it by id, so that a form outlives a new title.
_IN_BRAIN = [
    path("wiki/", reading.wiki, name="wiki"),
    path("wiki/deleted/", reading.deleted_pages, name="deleted_pages"),
    path("wiki/new/", editing.new_page, name="new_page"),
    path("wiki/preview/", editing.preview_page, name="preview_page"),
    path("wiki/pages/<str:name>/", reading.page, name="page"),
    path("wiki/cited/<uuid:source_id>/", reading.cited_page, name="cited_page"),
    path("wiki/<uuid:page_id>/edit/", editing.edit_page, name="edit_page"),
    path("wiki/<uuid:page_id>/move/", editing.move_page, name="move_page"),
    path("wiki/<uuid:page_id>/delete/", editing.delete_page, name="delete_page"),
    path("wiki/<uuid:page_id>/restore/", editing.restore_page, name="restore_page"),
    path("wiki/<uuid:page_id>/history/", reading.page_history, name="page_history"),
    path("wiki/<uuid:page_id>/history/<int:number>/", reading.page_revision, name="page_revision"),
    path("topics/", topics.topics, name="topics"),
    path("topics/about/", topics.topic, name="topic"),
]

urlpatterns = [path("brains/<slug:slug>/", include(_IN_BRAIN))]
