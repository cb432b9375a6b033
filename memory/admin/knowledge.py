"""Admin pages for claims and their evidence."""

from typing import Any

from django.contrib import admin
from django.db.models import OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse

from brains.core import admin as console
from brains.core.errors import DomainError
from brains.core.operation import Operation
from brains.core.portal import signed_in
from memory.access import claims_in_any_brain, sources_in_any_brain
from memory.curation import operations as curation
from memory.erasure.operations import ERASE_CLAIM, ERASE_SOURCE
from memory.models import (
    Attachment,
    Citation,
    Claim,
    File,
    Passage,
    Predicate,
    Revision,
    Session,
    Source,
    Tree,
)
from memory.trees.operations import FORGET

_BY_BRAIN = ("brain", console.BrainFilter)


class ErasableAdmin(console.ReadOnly, console.InBrainAdmin):
    erasure: Operation[Any, Any]
    ordering = ["-created_at"]
    readonly_fields = ["erase_link"]

    @admin.display(description="Erasure")
    def erase_link(self, row: Claim | Source) -> str:
        route = f"erase_{self.opts.model_name}"
        return console.link("Preview and erase", route, row.brain.slug, row.pk)

    def summary(self, row: Any) -> str:
        return str(row)

    @admin.action(description="Erase the selected %(verbose_name_plural)s…")
    def erase(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if self.is_confirmed(request):
            self.invoke_on_each(request, self.erasure, rows)
            return None

        def preview(row: Any) -> console.Effect:
            try:
                counts = self.invoke_on(request, self.erasure, row, preview=True)
            except DomainError as error:
                refusal = f"It will not be erased. {error.message}"
                return console.Effect(self.summary(row), [refusal])
            lines = [f"{kind.capitalize()}: {n}" for kind, n in counts if kind != "preview" and n]
            return console.Effect(self.summary(row), lines)

        warning = "These are removed, or have their text removed. Erasure cannot be undone."
        return self.ask_to_confirm(request, rows, preview, verb="Erase", warning=warning)


class CitationInline(console.ReadOnlyInline):
    model = Citation
    # Not its source: a session's title is private, though the quote is not.
    fields = ["quote", "origin", "at"]


class RevisionInline(console.ReadOnlyInline):
    model = Revision
    fields = ["number", "action", "text", "status", "reason", "user"]


@admin.register(Claim)
class ClaimAdmin(ErasableAdmin):
    erasure = ERASE_CLAIM
    list_display = ["summary", "kind", "status", "brain", "author", "created_at"]
    list_filter = ["status", "kind", "origin", "pinned", _BY_BRAIN]
    search_fields = ["text"]
    inlines = [CitationInline, RevisionInline]
    # A session's title is private, though a claim that was learned from it is not.
    exclude = ["learned_from"]
    actions = ["accept", "withdraw", "restore", "erase"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Claim]:
        return claims_in_any_brain(signed_in(request))

    @admin.display(description="Claim")
    def summary(self, claim: Claim) -> str:
        return claim.text[:100]

    @admin.action(description="Accept the selected claims")
    def accept(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.ACCEPT, claims, reason="Accepted in admin.")

    @admin.action(description="Withdraw the selected claims")
    def withdraw(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.WITHDRAW, claims, reason="Withdrawn in admin.")

    @admin.action(description="Restore the selected claims")
    def restore(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.RESTORE, claims)


class SessionInline(console.ReadOnlyInline):
    model = Session
    fields = ["host", "branch", "passage_count", "learned_count", "last_event_at", "ended_at"]


class AttachmentInline(console.ReadOnlyInline):
    model = Attachment
    fields = ["page", "media_type", "size", "removed_at"]


@admin.register(Source)
class SourceAdmin(ErasableAdmin):
    erasure = ERASE_SOURCE
    list_display = ["title", "kind", "version", "brain", "author", "created_at"]
    list_filter = ["kind", _BY_BRAIN]
    search_fields = ["title", "ref"]
    inlines = [SessionInline, AttachmentInline]
    actions = ["erase"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        return sources_in_any_brain(signed_in(request))


@admin.register(Passage)
class PassageAdmin(console.ReadOnly, console.ConsoleAdmin):
    list_display = ["__str__", "source", "kind", "origin", "at"]
    list_filter = ["kind", "origin"]
    search_fields = ["text"]
    ordering = ["-id"]
    show_full_result_count = False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Passage]:
        return Passage.objects.filter(source__in=sources_in_any_brain(signed_in(request)))


@admin.register(Tree)
class TreeAdmin(console.ReadOnly, console.InBrainAdmin):
    heading = "Indexed folders"
    list_display = ["name", "brain", "author", "files", "skipped", "branch", "finished_at"]
    list_filter = [("repository", admin.EmptyFieldListFilter), "finished_at", _BY_BRAIN]
    list_select_related = ["brain", "author", "repository"]
    search_fields = ["root", "repository__key", "author__username"]
    ordering = ["-finished_at"]
    exclude = ["folder_key"]
    actions = ["forget"]

    files = console.annotation("file_count", "Files")
    skipped = console.annotation("skipped_count", "Skipped")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tree]:
        files = File.objects.filter(tree=OuterRef("pk"))
        rows: QuerySet[Tree] = super().get_queryset(request)
        skipped = console.count_of(files.filter(~Q(skipped="")))
        return rows.annotate(file_count=console.count_of(files), skipped_count=skipped)

    @admin.display(description="Folder or repository")
    def name(self, tree: Tree) -> str:
        return str(tree) or "A folder"

    @admin.action(description="Forget the selected folders and snapshots…")
    def forget(self, request: HttpRequest, trees: QuerySet[Tree]) -> HttpResponse | None:
        if self.is_confirmed(request):
            self.invoke_on_each(request, FORGET, trees)
            return None
        return self.ask_to_confirm(
            request,
            trees,
            lambda tree: console.Effect(self.name(tree), [f"Files: {tree.file_count}"]),
            verb="Forget these files",
            warning="Their text goes until it is indexed again. Claims keep their quotes.",
        )


@admin.register(Predicate)
class PredicateAdmin(console.ReadOnly, console.InBrainAdmin):
    list_display = ["name", "brain", "multi_valued", "description"]
    search_fields = ["name"]
    list_filter = [_BY_BRAIN]
