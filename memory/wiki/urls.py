"""The wiki's routes within a Brain."""

from django.urls import path

from memory.wiki.importing.views import import_pages
from memory.wiki.views import attachments, browsing, comments, editor, pages, proposals, upkeep

urlpatterns = [
    path("wiki/", browsing.wiki, name="wiki"),
    path("wiki/deleted/", browsing.deleted_pages, name="deleted_pages"),
    path("wiki/branch/", browsing.branch, name="page_branch"),
    path("wiki/parents/", browsing.parents, name="page_parents"),
    path("wiki/completions/", browsing.completions, name="link_completions"),
    path("wiki/new/", editor.new_page, name="new_page"),
    path("wiki/import/", import_pages, name="import_pages"),
    path("wiki/preview/", editor.preview_page, name="preview_page"),
    path("wiki/attach/", attachments.attach, name="attach"),
    path("wiki/attachments/<uuid:attachment_id>/", attachments.attachment, name="attachment"),
    path("wiki/pages/<str:name>/", pages.page, name="page"),
    path("wiki/cited/<uuid:source_id>/", pages.cited_page, name="cited_page"),
    # What changes a page names it by id, so that a form outlives a new title.
    path("wiki/<uuid:page_id>/edit/", editor.edit_page, name="edit_page"),
    path("wiki/<uuid:page_id>/tick/", pages.tick_task, name="tick_task"),
    path("wiki/<uuid:page_id>/detach/", attachments.detach, name="detach"),
    path("wiki/<uuid:page_id>/move/", pages.move_page, name="move_page"),
    path("wiki/<uuid:page_id>/delete/", pages.delete_page, name="delete_page"),
    path("wiki/<uuid:page_id>/restore/", pages.restore_page, name="restore_page"),
    path("wiki/<uuid:page_id>/history/", pages.page_history, name="page_history"),
    path("wiki/<uuid:page_id>/history/<int:number>/", pages.page_revision, name="page_revision"),
    path("wiki/<uuid:page_id>/comments/", comments.resolved_comments, name="page_comments"),
    path("wiki/<uuid:page_id>/comment/", comments.change_comment, name="change_comment"),
    path("wiki/mentions/", comments.mentions, name="mention_completions"),
    path("wiki/proposals/", proposals.proposals, name="proposals"),
    path("wiki/proposals/<uuid:proposal_id>/", proposals.proposal, name="proposal"),
    path("wiki/attention/", upkeep.attention, name="page_attention"),
    path("wiki/<uuid:page_id>/assign/", upkeep.assign_page, name="assign_page"),
    path("wiki/<uuid:page_id>/review/", upkeep.review_page, name="review_page"),
    path("wiki/<uuid:page_id>/dismiss/", upkeep.dismiss_mark, name="dismiss_mark"),
    path("topics/", browsing.topics, name="topics"),
    path("topics/about/", browsing.topic, name="topic"),
]
