from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from brains.admin_base import BrainFilter, InBrainAdmin, ReadOnly, ReadOnlyInline
from brains.portal import signed_in
from memory.access import claims_in_any_brain, sources_in_any_brain
from memory.models import Citation, Claim, Passage, Revision, Session, Source


class CitationInline(ReadOnlyInline):
    model = Citation
    # Not its source: a session's title is private, though the quote is not.
    fields = ["quote", "origin", "at"]


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = ["number", "text", "status", "reason", "user"]


@admin.register(Claim)
class ClaimAdmin(ReadOnly, InBrainAdmin):
    list_display = ["summary", "kind", "status", "brain", "author", "created_at"]
    list_filter = ["status", "kind", "origin", ("brain", BrainFilter)]
    search_fields = ["text"]
    ordering = ["-created_at"]
    inlines = [CitationInline, RevisionInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Claim]:
        return claims_in_any_brain(signed_in(request))

    @admin.display(description="Claim")
    def summary(self, claim: Claim) -> str:
        return claim.text[:100]


class SessionInline(ReadOnlyInline):
    model = Session
    fields = ["host", "branch", "passage_count", "learned_count", "last_event_at", "ended_at"]


@admin.register(Source)
class SourceAdmin(ReadOnly, InBrainAdmin):
    list_display = ["title", "kind", "version", "brain", "author", "created_at"]
    list_filter = ["kind", ("brain", BrainFilter)]
    search_fields = ["title", "ref"]
    ordering = ["-created_at"]
    inlines = [SessionInline]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        return sources_in_any_brain(signed_in(request))


@admin.register(Passage)
class PassageAdmin(ReadOnly, admin.ModelAdmin[Passage]):
    list_display = ["__str__", "source", "kind", "origin", "at"]
    list_filter = ["kind", "origin"]
    search_fields = ["text"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Passage]:
        return Passage.objects.filter(source__in=sources_in_any_brain(signed_in(request)))
