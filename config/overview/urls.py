from django.urls import path

from config.overview import views

urlpatterns = [path("brains/<slug:slug>/", views.home, name="home")]
