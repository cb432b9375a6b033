from django.urls import path

from runners import views

urlpatterns = [
    path("pair/", views.pair, name="pair"),
    path("brains/<slug:slug>/connect/", views.connect, name="connect"),
    path("brains/<slug:slug>/devices/", views.devices, name="devices"),
    path(
        "brains/<slug:slug>/devices/<uuid:device_id>/disconnect/",
        views.disconnect,
        name="disconnect_device",
    ),
    path("brains/<slug:slug>/tools/runners/", views.runners, name="runners"),
]
