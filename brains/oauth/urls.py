"""allauth's own routes are left out, and with them the device flow, userinfo and OpenID Connect."""

from django.urls import path

from brains.oauth import views

urlpatterns = [
    path("register", views.register, name="oauth_register"),
    path("authorize", views.authorize, name="oauth_authorize"),
    path("token", views.token, name="oauth_token"),
    path("revoke", views.revoke, name="oauth_revoke"),
]
