from django.urls import path

from runners import views

urlpatterns = [
    path("pair/", views.pair, name="pair"),
    path("brains/<slug:slug>/connect/", views.connect, name="connect"),
    path("brains/<slug:slug>/tools/runners/", views.runners, name="runners"),
]
