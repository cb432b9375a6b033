import re
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import OperationalError, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse

from brains import audit
from brains.access import visible_brains
from brains.admin_base import (
    Audited,
    BrainFilter,
    ConsoleAdmin,
    Effect,
    InBrainAdmin,
    ReadOnly,
    ReadOnlyInline,
    annotation,
    count_of,
    link,
)
from brains.errors import DomainError
from brains.models import Role
from brains.operation import Operation
from brains.portal import signed_in
from brains.sealing import seal
from memory.access import claims_in_any_brain, sources_in_any_brain
from memory.curation import operations as curation
from memory.embeddings import embedding, vectors
from memory.embeddings.vector_status import status_of
from memory.erasure.operations import ERASE_CLAIM, ERASE_SOURCE
from memory.llm.budget import today
from memory.models import (
    CapturePolicy,
    Citation,
    Claim,
    Entry,
    File,
    Generation,
    ModelPolicy,
    ModelWork,
    Passage,
    Predicate,
    Provider,
    Revision,
    Session,
    Source,
    Spend,
    Tree,
)
from memory.policies.operations import RETRY_MODEL
from memory.trees.operations import FORGET


class ErasableAdmin(ReadOnly, InBrainAdmin):
    erasure: Operation[Any, Any]

    def summary(self, row: Any) -> str:
        return str(row)

    @admin.action(description="Erase the selected %(verbose_name_plural)s…")
    def erase(self, request: HttpRequest, rows: QuerySet[Any]) -> HttpResponse | None:
        if self.is_confirmed(request):
            self.invoke_on_each(request, self.erasure, rows)
            return None

        def preview(row: Any) -> Effect:
            try:
                counts = self.invoke_on(request, self.erasure, row, preview=True)
            except DomainError as error:
                return Effect(self.summary(row), [f"It will not be erased. {error.message}"])
            lines = [f"{kind.capitalize()}: {n}" for kind, n in counts if kind != "preview" and n]
            return Effect(self.summary(row), lines)

        warning = "These are removed, or have their text removed. Erasure cannot be undone."
        return self.ask_to_confirm(request, rows, preview, verb="Erase", warning=warning)


class CitationInline(ReadOnlyInline):
    model = Citation
    # Not its source: a session's title is private, though the quote is not.
    fields = ["quote", "origin", "at"]


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = ["number", "action", "text", "status", "reason", "user"]


@admin.register(Claim)
class ClaimAdmin(ErasableAdmin):
    erasure = ERASE_CLAIM
    list_display = ["summary", "kind", "status", "brain", "author", "created_at"]
    list_filter = ["status", "kind", "origin", "pinned", ("brain", BrainFilter)]
    search_fields = ["text"]
    ordering = ["-created_at"]
    inlines = [CitationInline, RevisionInline]
    # A session's title is private, though a claim that was learned from it is not.
    exclude = ["learned_from"]
    readonly_fields = ["erase_link"]
    actions = ["accept", "withdraw", "restore", "erase"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Claim]:
        return claims_in_any_brain(signed_in(request))

    @admin.display(description="Claim")
    def summary(self, claim: Claim) -> str:
        return claim.text[:100]

    @admin.display(description="Erasure")
    def erase_link(self, claim: Claim) -> str:
        return link("Preview and erase", "erase_claim", claim.brain.slug, claim.pk)

    @admin.action(description="Accept the selected claims")
    def accept(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.ACCEPT, claims, reason="Accepted in admin.")

    @admin.action(description="Withdraw the selected claims")
    def withdraw(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.WITHDRAW, claims, reason="Withdrawn in admin.")

    @admin.action(description="Restore the selected claims")
    def restore(self, request: HttpRequest, claims: QuerySet[Claim]) -> None:
        self.invoke_on_each(request, curation.RESTORE, claims)


class SessionInline(ReadOnlyInline):
    model = Session
    fields = ["host", "branch", "passage_count", "learned_count", "last_event_at", "ended_at"]


@admin.register(Source)
class SourceAdmin(ErasableAdmin):
    erasure = ERASE_SOURCE
    list_display = ["title", "kind", "version", "brain", "author", "created_at"]
    list_filter = ["kind", ("brain", BrainFilter)]
    search_fields = ["title", "ref"]
    ordering = ["-created_at"]
    inlines = [SessionInline]
    readonly_fields = ["erase_link"]
    actions = ["erase"]

    @admin.display(description="Erasure")
    def erase_link(self, source: Source) -> str:
        return link("Preview and erase", "erase_source", source.brain.slug, source.pk)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Source]:
        return sources_in_any_brain(signed_in(request))


@admin.register(Passage)
class PassageAdmin(ReadOnly, ConsoleAdmin):
    list_display = ["__str__", "source", "kind", "origin", "at"]
    list_filter = ["kind", "origin"]
    search_fields = ["text"]
    ordering = ["-id"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Passage]:
        return Passage.objects.filter(source__in=sources_in_any_brain(signed_in(request)))


@admin.register(Tree)
class TreeAdmin(ReadOnly, InBrainAdmin):
    heading = "Indexed folders"
    list_display = ["name", "brain", "author", "files", "skipped", "branch", "finished_at"]
    list_filter = [
        ("repository", admin.EmptyFieldListFilter),
        "finished_at",
        ("brain", BrainFilter),
    ]
    list_select_related = ["brain", "author", "repository"]
    search_fields = ["root", "repository__key", "author__username"]
    ordering = ["-finished_at"]
    exclude = ["folder_key"]
    actions = ["forget"]

    files = annotation("file_count", "Files")
    skipped = annotation("skipped_count", "Skipped")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tree]:
        files = File.objects.filter(tree=OuterRef("pk"))
        rows: QuerySet[Tree] = super().get_queryset(request)
        return rows.annotate(
            file_count=count_of(files), skipped_count=count_of(files.filter(~Q(skipped="")))
        )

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
            lambda tree: Effect(self.name(tree), [f"Files: {tree.file_count}"]),
            verb="Forget these files",
            warning="Their text goes until it is indexed again. Claims keep their quotes.",
        )


@admin.register(Generation)
class GenerationAdmin(ReadOnly, ConsoleAdmin):
    heading = "Embeddings"
    list_display = ["model", "dimensions", "progress", "started_at"]
    fields = ["model", "dimensions", "progress", "started_at", "checked_at"]
    actions = ["retry_refused", "re_embed"]

    def progress(self, generation: Generation) -> str:
        status = status_of(Entry.objects.all())
        return f"{status.done:,} of {status.total:,}, {status.refused:,} refused ({status.state})"

    @admin.action(description="Offer refused texts again", permissions=["administer"])
    def retry_refused(self, request: HttpRequest, generations: QuerySet[Generation]) -> None:
        with transaction.atomic():
            for generation in generations:
                audit.record_in_admin(signed_in(request), "embeddings.retry", generation)
                vectors.retry_refused()
                self.message_user(request, "The refused texts are queued.", messages.SUCCESS)

    @admin.action(description="Re-embed everything…", permissions=["administer"])
    def re_embed(
        self, request: HttpRequest, generations: QuerySet[Generation]
    ) -> HttpResponse | None:
        if not embedding.is_enabled():
            reason = "Embedding is off, so nothing would replace the vectors. Set a model first."
            self.message_user(request, reason, messages.ERROR)
            return None
        if not self.is_confirmed(request):
            return self.ask_to_confirm(
                request,
                generations,
                lambda generation: Effect(generation.model, [self.progress(generation)]),
                verb="Re-embed everything",
                warning="Every Brain's vectors are dropped and made anew. Until then, "
                "recall finds less by meaning.",
            )
        try:
            with transaction.atomic():
                for generation in generations:
                    audit.record_in_admin(signed_in(request), "embeddings.rebuild", generation)
                    vectors.embed_everything_again()
        except OperationalError:
            reason = "The vectors are in use, as by a backup. Nothing was changed. Try again."
            self.message_user(request, reason, messages.ERROR)
        else:
            self.message_user(request, "Re-embedding has begun.", messages.SUCCESS)
        return None


class ProviderForm(forms.ModelForm[Provider]):
    key = forms.RegexField(
        r"^[!-~]+$",
        strip=True,
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        error_messages={"invalid": "The key has stray characters. Copy it again."},
        help_text="Stored encrypted, and never shown. Leave it empty to keep the stored one.",
    )

    def clean_base_url(self) -> str:
        url: str = self.cleaned_data["base_url"].rstrip("/")
        if url and not re.fullmatch(r"https?://[^\s/@?#]+(?:/[^\s?#]*)?", url):
            raise forms.ValidationError("Give an http or https address, with no password in it.")
        return url


@admin.register(Provider)
class ProviderAdmin(Audited):
    heading = "Model providers"
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "has_key", "brains"]
    list_filter = ["protocol"]
    search_fields = ["name", "base_url"]

    brains = annotation("brain_count", "Brains")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Provider]:
        policies = ModelPolicy.objects.filter(
            provider=OuterRef("pk"), brain__in=visible_brains(signed_in(request))
        )
        rows: QuerySet[Provider] = super().get_queryset(request)
        return rows.annotate(brain_count=count_of(policies))

    @admin.display(boolean=True)
    def has_key(self, provider: Provider) -> bool:
        return bool(provider.sealed_key)

    def save_model(self, request: HttpRequest, obj: Provider, form: Any, change: bool) -> None:
        if key := form.cleaned_data["key"]:
            obj.sealed_key = seal(key)
        elif obj.sealed_key and {"base_url", "protocol"} & set(form.changed_data):
            # Otherwise whoever may edit the address could have the key sent to themselves.
            obj.sealed_key = ""
            self.message_user(request, "The address changed, so enter the key again.", "WARNING")
        obj.save()


@admin.register(ModelPolicy)
class ModelPolicyAdmin(ReadOnly, InBrainAdmin):
    least_role = Role.MANAGER
    list_display = [
        "brain",
        "enabled",
        "provider",
        "model",
        "spent",
        "daily_tokens",
        "backlog",
        "last_error",
        "edit",
    ]
    list_filter = ["enabled", "provider"]
    search_fields = ["brain__name", "model"]
    actions = ["retry"]

    spent = annotation("spent_today", "Spent today")
    backlog = annotation("work_count", "Backlog")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelPolicy]:
        spend = Spend.objects.filter(brain=OuterRef("brain"), day=today())
        rows: QuerySet[ModelPolicy] = super().get_queryset(request)
        return rows.annotate(
            spent_today=Coalesce(Subquery(spend.values("tokens")), 0),
            work_count=count_of(ModelWork.objects.filter(brain=OuterRef("brain"))),
        )

    @admin.display(description="In the portal")
    def edit(self, policy: ModelPolicy) -> str:
        return link("Edit", "learning", policy.brain.slug)

    @admin.action(description="Retry the backlog now")
    def retry(self, request: HttpRequest, policies: QuerySet[ModelPolicy]) -> None:
        self.invoke_on_each(request, RETRY_MODEL, policies)


@admin.register(CapturePolicy)
class CapturePolicyAdmin(ReadOnly, InBrainAdmin):
    list_display = ["brain", "retention_days", "excluded_kinds", "excluded_paths", "edit"]
    least_role = Role.MANAGER
    list_filter = ["applied"]
    search_fields = ["brain__name"]

    @admin.display(description="In the portal")
    def edit(self, policy: CapturePolicy) -> str:
        return link("Edit", "capture", policy.brain.slug)


@admin.register(Predicate)
class PredicateAdmin(ReadOnly, InBrainAdmin):
    list_display = ["name", "brain", "multi_valued", "description"]
    search_fields = ["name"]
    list_filter = [("brain", BrainFilter)]


@admin.register(Spend)
class SpendAdmin(ReadOnly, InBrainAdmin):
    heading = "Model spend"
    least_role = Role.MANAGER
    list_display = ["day", "brain", "tokens"]
    search_fields = ["brain__name"]
    list_filter = ["day", ("brain", BrainFilter)]
    ordering = ["-day"]
