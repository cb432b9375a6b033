from django.urls import path

from config.inbox import views

urlpatterns = [
    path("inbox/", views.inbox, name="inbox"),
    path("brains/<slug:slug>/inbox/", views.inbox_in_brain, name="inbox_in_brain"),
]
