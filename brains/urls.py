from django.urls import path

from brains import views

urlpatterns = [
    path("", views.index, name="index"),
    path("new-brain/", views.new_brain, name="new_brain"),
    path("brains/<slug:slug>/general/", views.general, name="general"),
    path("brains/<slug:slug>/members/", views.members, name="members"),
    path("brains/<slug:slug>/members/remove/", views.remove_member, name="remove_member"),
    path("brains/<slug:slug>/members/invite/", views.invite, name="invite"),
    path(
        "brains/<slug:slug>/invitations/<uuid:invitation_id>/revoke/",
        views.revoke_invitation,
        name="revoke_invitation",
    ),
    path("brains/<slug:slug>/repositories/", views.repositories, name="repositories"),
    path(
        "brains/<slug:slug>/repositories/apart/",
        views.keep_repository_apart,
        name="keep_repository_apart",
    ),
    path("brains/<slug:slug>/activity/", views.activity, name="activity"),
    path("brains/<slug:slug>/activity.csv", views.export, name="export_activity"),
    path("brains/<slug:slug>/tokens/", views.tokens, name="tokens"),
    path(
        "brains/<slug:slug>/tokens/<uuid:token_id>/revoke/", views.revoke_token, name="revoke_token"
    ),
]
