"""What Brains capture, which models they use, and what those cost."""

import re
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest

from brains.access import visible_brains
from brains.admin_base import (
    Audited,
    BrainFilter,
    InBrainAdmin,
    ReadOnly,
    annotation,
    count_of,
    link,
)
from brains.models import Role
from brains.portal import signed_in
from brains.sealing import seal
from memory.llm.backlog import open_work
from memory.llm.budget import today
from memory.models import (
    CapturePolicy,
    ModelPolicy,
    ModelWork,
    Provider,
    Spend,
)
from memory.policies.operations import RETRY_MODEL


@admin.register(CapturePolicy)
class CapturePolicyAdmin(ReadOnly, InBrainAdmin):
    list_display = ["brain", "retention_days", "excluded_kinds", "excluded_paths", "edit"]
    least_role = Role.MANAGER
    list_filter = ["applied"]
    search_fields = ["brain__name"]

    @admin.display(description="In the portal")
    def edit(self, policy: CapturePolicy) -> str:
        return link("Edit", "capture", policy.brain.slug)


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
        address, _, query = self.cleaned_data["base_url"].partition("?")
        url: str = address.rstrip("/")
        if (url or query) and not re.fullmatch(r"https?://[^\s/@?#]+(?:/[^\s?#]*)?", url):
            raise forms.ValidationError("Give an http or https address, with no password in it.")
        if not query:
            if "/openai/deployments/" in url and ".azure." in url:
                raise forms.ValidationError("Add ?api-version=…, as in Azure's target URI.")
            return url
        # The address is stored and shown in clear, so no other parameter may carry a key.
        if not re.fullmatch(r"api-version=[\w.-]+", query, re.ASCII):
            raise forms.ValidationError("Only api-version=… may follow the question mark.")
        if self.cleaned_data.get("protocol") == Provider.Protocol.ANTHROPIC:
            raise forms.ValidationError("An api-version needs the OpenAI-compatible protocol.")
        return f"{url}?{query}"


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
        "set_aside",
        "last_error",
        "edit",
    ]
    list_filter = ["enabled", "provider"]
    search_fields = ["brain__name", "model"]
    actions = ["retry"]

    spent = annotation("spent_today", "Spent today")
    backlog = annotation("work_count", "Backlog")
    set_aside = annotation("set_aside_count", "Set aside")

    def get_queryset(self, request: HttpRequest) -> QuerySet[ModelPolicy]:
        spend = Spend.objects.filter(brain=OuterRef("brain"), day=today())
        set_aside = ModelWork.objects.exclude(set_aside_for="")
        rows: QuerySet[ModelPolicy] = super().get_queryset(request)
        return rows.annotate(
            spent_today=Coalesce(Subquery(spend.values("tokens")), 0),
            work_count=count_of(open_work().filter(brain=OuterRef("brain"))),
            set_aside_count=count_of(set_aside.filter(brain=OuterRef("brain"))),
        )

    @admin.display(description="In the portal")
    def edit(self, policy: ModelPolicy) -> str:
        return link("Edit", "learning", policy.brain.slug)

    @admin.action(description="Retry the backlog now")
    def retry(self, request: HttpRequest, policies: QuerySet[ModelPolicy]) -> None:
        self.invoke_on_each(request, RETRY_MODEL, policies)


@admin.register(Spend)
class SpendAdmin(ReadOnly, InBrainAdmin):
    heading = "Model spend"
    least_role = Role.MANAGER
    list_display = ["day", "brain", "tokens"]
    search_fields = ["brain__name"]
    list_filter = ["day", ("brain", BrainFilter)]
    ordering = ["-day"]
