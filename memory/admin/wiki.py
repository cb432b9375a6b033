"""Read-only admin pages for what surrounds wiki pages. The pages themselves are sources."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html
from django.utils.text import Truncator

from brains.access import visible_brains
from brains.core import admin as console
from brains.core.portal import signed_in
from brains.models import Role
from memory.models import Comment, Mark, Proposal
from memory.recall.marks import reason_for, standing_marks


class OnPageAdmin(console.ReadOnly, console.ConsoleAdmin):
    """An admin page for rows that every reader of their wiki page may see."""

    list_filter = [("page__brain", console.BrainFilter)]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        brains = visible_brains(signed_in(request))
        return super().get_queryset(request).filter(page__brain__in=brains)

    @admin.display(description="Page", ordering="page__source__title")
    def page_link(self, row: Comment | Mark) -> str:
        return format_html(
            '<a href="{}">{}</a>', row.page.get_absolute_url(), row.page.source.title
        )

    @admin.display(description="Brain", ordering="page__brain__name")
    def brain(self, row: Comment | Mark) -> str:
        return row.page.brain.name


@admin.register(Comment)
class CommentAdmin(OnPageAdmin):
    heading = "Wiki comments"
    list_display = ["summary", "page_link", "brain", "author", "created_at"]
    list_select_related = ["page__brain", "page__source", "author"]
    fields = ["text", "page_link", "brain", "author", "thread", "created_at", "edited_at"]
    search_fields = ["text", "author__username"]
    ordering = ["-created_at"]

    @admin.display(description="Comment")
    def summary(self, comment: Comment) -> str:
        return Truncator(comment.text).chars(100) or "(deleted)"


@admin.register(Proposal)
class ProposalAdmin(console.ReadOnly, console.InBrainAdmin):
    heading = "Wiki proposals"
    list_display = ["title", "status", "brain", "author", "by_agent", "decided_by", "created_at"]
    list_filter = ["status", ("brain", console.BrainFilter)]
    fields = ["title", "status", "brain", "author", "by_agent", "note", "text", "decided_by"]
    search_fields = ["title", "note", "author__username"]
    ordering = ["-created_at"]
    least_role = Role.WRITER


@admin.register(Mark)
class MarkAdmin(OnPageAdmin):
    heading = "Marks on outdated pages"
    list_display = ["reason", "page_link", "line", "brain"]
    list_select_related = ["page__brain", "page__source", "removal", "claim"]
    fields = ["reason", "page_link", "line", "brain", "quote"]
    search_fields = ["quote", "page__source__title"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Mark]:
        # A mark that no longer counts may name a claim that is now hidden.
        return super().get_queryset(request).filter(pk__in=standing_marks())

    @admin.display(description="Reason")
    def reason(self, mark: Mark) -> str:
        return reason_for(mark)
