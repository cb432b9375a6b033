from django.urls import path

from coordination import views

urlpatterns = [path("brains/<slug:slug>/working/", views.working, name="working")]
