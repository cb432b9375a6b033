from django.urls import include, path

from tools import views

_IN_BRAIN = [
    path("", views.connections, name="tools"),
    path("new/", views.new_connection, name="new_connection"),
    path("connections/<slug:name>/", views.connection, name="connection"),
    path("connections/<slug:name>/edit/", views.edit_connection, name="edit_connection"),
    path("connections/<slug:name>/decide/", views.decide, name="decide_connection"),
    path("groups/", views.groups, name="tool_groups"),
    path("groups/<slug:name>/", views.group, name="tool_group"),
    path("groups/<slug:name>/delete/", views.delete_group, name="delete_tool_group"),
    path("approvals/", views.approvals, name="approvals"),
    path("calls/", views.calls, name="calls"),
    path("calls/<uuid:call_id>/", views.call, name="call"),
]

urlpatterns = [path("brains/<slug:slug>/tools/", include(_IN_BRAIN))]
