from django.urls import include, path

from tools.calls import views as calls
from tools.connections import account_views, import_views
from tools.connections import views as connections
from tools.groups import views as groups

_IN_BRAIN = [
    path("", connections.connections, name="tools"),
    path("new/", connections.new_connection, name="new_connection"),
    path("import/", import_views.preview, name="import_connections"),
    path("import/confirm/", import_views.confirm, name="confirm_connections"),
    path("connections/<slug:name>/", connections.connection, name="connection"),
    path("connections/<slug:name>/edit/", connections.edit_connection, name="edit_connection"),
    path("connections/<slug:name>/decide/", connections.decide, name="decide_connection"),
    path("connections/<slug:name>/account/", account_views.account, name="connection_account"),
    path("connections/<slug:name>/account/link/", account_views.link, name="link_account"),
    path("connections/<slug:name>/account/unlink/", account_views.unlink, name="unlink_account"),
    path("groups/", groups.groups, name="tool_groups"),
    path("groups/<slug:name>/", groups.group, name="tool_group"),
    path("groups/<slug:name>/delete/", groups.delete_group, name="delete_tool_group"),
    path("approvals/", calls.approvals, name="approvals"),
    path("calls/", calls.calls, name="calls"),
    path("calls/<uuid:call_id>/", calls.call, name="call"),
]

urlpatterns = [
    path("brains/<slug:slug>/tools/", include(_IN_BRAIN)),
    path(
        "tools/oauth/<slug:issuer>/callback/", account_views.oauth_callback, name="oauth_callback"
    ),
]
