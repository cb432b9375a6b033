import re
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import reverse
from django.utils.html import format_html

from brains.admin_base import Audited, BrainFilter, InBrainAdmin, ReadOnly, ReadOnlyInline
from brains.portal import signed_in
from brains.sealing import seal
from memory.access import claims_in_any_brain, sources_in_any_brain
from memory.curation import operations as curation
from memory.models import (
    CapturePolicy,
    Citation,
    Claim,
    ModelPolicy,
    Passage,
    Predicate,
    Provider,
    Revision,
    Session,
    Source,
    Spend,
)
from memory.policies.operations import RETRY_MODEL


def _portal_link(label: str, page: str, *parts: object) -> str:
    return format_html('<a href="{}">{}</a>', reverse(page, args=parts), label)


class CitationInline(ReadOnlyInline):
    model = Citation
    # Not its source: a session's title is private, though the quote is not.
    fields = ["quote", "origin", "at"]


class RevisionInline(ReadOnlyInline):
    model = Revision
    fields = ["number", "action", "text", "status", "reason", "user"]


@admin.register(Claim)
class ClaimAdmin(ReadOnly, InBrainAdmin):
    list_display = ["summary", "kind", "status", "brain", "author", "created_at"]
    list_filter = ["status", "kind", "origin", "pinned", ("brain", BrainFilter)]
    search_fields = ["text"]
    ordering = ["-created_at"]
    inlines = [CitationInline, RevisionInline]
    # A session's title is private, though a claim that was learned from it is not.
    exclude = ["learned_from"]
    readonly_fields = ["erase"]
    actions = ["accept", "withdraw", "restore"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Claim]:
        return claims_in_any_brain(signed_in(request))

    @admin.display(description="Claim")
    def summary(self, claim: Claim) -> str:
        return claim.text[:100]

    @admin.display(description="Erasure")
    def erase(self, claim: Claim) -> str:
        return _portal_link("Preview and erase", "erase_claim", claim.brain.slug, claim.pk)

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
class SourceAdmin(ReadOnly, InBrainAdmin):
    list_display = ["title", "kind", "version", "brain", "author", "created_at"]
    list_filter = ["kind", ("brain", BrainFilter)]
    search_fields = ["title", "ref"]
    ordering = ["-created_at"]
    inlines = [SessionInline]
    readonly_fields = ["erase"]

    @admin.display(description="Erasure")
    def erase(self, source: Source) -> str:
        return _portal_link("Preview and erase", "erase_source", source.brain.slug, source.pk)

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
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "has_key"]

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
    list_display = [
        "brain",
        "enabled",
        "provider",
        "model",
        "last_success_at",
        "last_error",
        "edit",
    ]
    list_filter = ["enabled", "provider"]
    actions = ["retry"]

    @admin.display(description="")
    def edit(self, policy: ModelPolicy) -> str:
        return _portal_link("Edit", "learning", policy.brain.slug)

    @admin.action(description="Retry the backlog now")
    def retry(self, request: HttpRequest, policies: QuerySet[ModelPolicy]) -> None:
        self.invoke_on_each(request, RETRY_MODEL, policies)


@admin.register(CapturePolicy)
class CapturePolicyAdmin(ReadOnly, InBrainAdmin):
    list_display = ["brain", "retention_days", "excluded_kinds", "excluded_paths", "edit"]

    @admin.display(description="")
    def edit(self, policy: CapturePolicy) -> str:
        return _portal_link("Edit", "capture", policy.brain.slug)


@admin.register(Predicate)
class PredicateAdmin(ReadOnly, InBrainAdmin):
    list_display = ["name", "brain", "multi_valued", "description"]
    list_filter = [("brain", BrainFilter)]


@admin.register(Spend)
class SpendAdmin(ReadOnly, InBrainAdmin):
    list_display = ["day", "brain", "tokens"]
    list_filter = [("brain", BrainFilter)]
    ordering = ["-day"]
