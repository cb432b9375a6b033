from django.urls import include, path

from brains import views

_IN_BRAIN = [
    path("general/", views.general, name="general"),
    path("members/", views.members, name="members"),
    path("members/remove/", views.remove_member, name="remove_member"),
    path("members/invite/", views.invite, name="invite"),
    path(
        "invitations/<uuid:invitation_id>/revoke/",
        views.revoke_invitation,
        name="revoke_invitation",
    ),
    path("repositories/", views.repositories, name="repositories"),
    path("repositories/apart/", views.keep_repository_apart, name="keep_repository_apart"),
    path("activity/", views.activity, name="activity"),
    path("activity.csv", views.export_activity, name="export_activity"),
    path("tokens/", views.tokens, name="tokens"),
    path("tokens/<uuid:token_id>/revoke/", views.revoke_token, name="revoke_token"),
]

urlpatterns = [
    path("", views.index, name="index"),
    path("new-brain/", views.new_brain, name="new_brain"),
    path("brains/<slug:slug>/", include(_IN_BRAIN)),
]
