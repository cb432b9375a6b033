from django.urls import path

from config.exports import views

urlpatterns = [
    path("brains/<slug:slug>/export/", views.export, name="export"),
    path("brains/<slug:slug>/export/download/", views.download, name="download_export"),
]
