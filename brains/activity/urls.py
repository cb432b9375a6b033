from django.urls import path

from brains.activity import views

urlpatterns = [
    path("brains/<slug:slug>/activity/", views.activity, name="activity"),
    path("brains/<slug:slug>/activity.csv", views.export, name="export_activity"),
]
