from django.urls import include, path

from skills import views

_IN_BRAIN = [
    path("skills/", views.skills, name="skills"),
    path("new-skill/", views.write, name="new_skill"),
    path("new-skill/upload/", views.upload, name="upload_skill"),
    path("skill-scripts/", views.scripts, name="skill_scripts"),
    path("skills/<slug:name>/", views.skill, name="skill"),
    path("skills/<slug:name>/edit/", views.edit, name="edit_skill"),
    path("skills/<slug:name>/decide/", views.decide, name="decide_skill"),
    path("skills/<slug:name>/download/", views.download, name="download_skill_file"),
    path("claims/<uuid:claim_id>/draft-skill/", views.draft, name="draft_skill"),
]

urlpatterns = [path("brains/<slug:slug>/", include(_IN_BRAIN))]
