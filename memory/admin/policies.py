"""Admin pages for a Brain's policies, and for models: providers, grants, spend and embeddings."""

import re
from collections import ChainMap
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db import OperationalError, transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse
from guardian.shortcuts import assign_perm, remove_perm

from brains import audit
from brains.access import actor_for_user, visible_brains
from brains.admin.grants import GrantInline, edited_grants
from brains.core import admin as console
from brains.core.crypto import encrypt_secret
from brains.core.operation import Operation, invoke
from brains.core.portal import signed_in
from brains.forms import SecretInput
from brains.models import Brain, Role
from memory import forms as portal
from memory import models
from memory.embeddings import embedding
from memory.llm.backlog import open_work, today
from memory.models.policies import DEFAULT_RETENTION_DAYS
from memory.policies import operations
from memory.policies.grants import delete_providers, may_grant, revoke_grant, save_grant
from memory.policies.schemas import PoliciesOutput
from memory.policies.services import describe_losses, policies_of
from memory.search import vectors

# By the names of `PoliciesOutput`'s parts: the portal's form, and the operation that saves it.
_PARTS: dict[str, tuple[type[forms.Form], Operation[Any, Any]]] = {
    "capture": (portal.CapturePolicyForm, operations.SET_CAPTURE),
    "learning": (portal.LearningPolicyForm, operations.SET_LEARNING),
    "budgets": (portal.BudgetsForm, operations.SET_BUDGETS),
    "model": (portal.ModelPolicyForm, operations.SET_MODEL),
}
_FIELDS = {
    part: {name: field for name, field in form.base_fields.items() if name != "shown"}
    for part, (form, _) in _PARTS.items()
}


def _values_of(policies: PoliciesOutput) -> dict[str, Any]:
    return {name: value for part in _PARTS for name, value in getattr(policies, part)}


class PoliciesForm(forms.ModelForm[models.BrainPolicies]):
    is_confirmed = forms.BooleanField(
        label="Remove what a stricter policy no longer allows", required=False
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        policies = policies_of(self.instance)
        self.initial.update(_values_of(policies))
        if "provider" in self.fields:
            portal.set_choices(self.fields["provider"], policies.model.providers, blank="None")

    def clean(self) -> None:
        if self.errors or self.cleaned_data["is_confirmed"]:
            return
        if losses := describe_losses(self.instance, self.cleaned_data):
            self.add_error("is_confirmed", f"{losses} Tick this to go ahead.")


@admin.register(models.BrainPolicies)
class PoliciesAdmin(console.ConsoleAdmin):
    """Joins the portal's four forms into one."""

    # It takes only the fields of the portal's forms, since admin has a stale-edit check of its own.
    form = type("PoliciesForm", (PoliciesForm,), dict(ChainMap(*_FIELDS.values())))
    fieldsets = [
        (part.title(), {"fields": [*fields, "is_confirmed"] if part == "capture" else [*fields]})
        for part, fields in _FIELDS.items()
    ]
    list_display = ["name", "slug", "share_sessions", "retention", "checkpoints", "review_findings"]
    list_filter = ["share_sessions", "checkpoints", "review_findings"]
    search_fields = ["name", "slug"]

    retention = console.annotation("retention_days", "Days to keep sessions")

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.BrainPolicies]:
        managed = visible_brains(signed_in(request), Role.MANAGER)
        days = Coalesce("capture_policy__retention_days", DEFAULT_RETENTION_DAYS)
        return models.BrainPolicies.objects.filter(pk__in=managed).annotate(retention_days=days)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Return the Brain, with its policies as attributes if the page can only show them."""
        brain = super().get_object(request, object_id, from_field)
        if brain and not self.has_change_permission(request, brain):
            for name, value in _values_of(policies_of(brain)).items():
                shown = ", ".join(map(str, value)) if isinstance(value, list) else value
                setattr(brain, name, shown)
        return brain

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        actor = actor_for_user(signed_in(request), obj.slug)
        for part, (_, operation) in _PARTS.items():
            if _FIELDS[part].keys() & set(form.changed_data):
                values = {name: form.cleaned_data[name] for name in _FIELDS[part]}
                invoke(operation, actor, {k: v for k, v in values.items() if v != ""})


class ProviderForm(forms.ModelForm[models.Provider]):
    key = forms.RegexField(
        r"^[!-~]+$",
        strip=True,
        required=False,
        widget=SecretInput,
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
        if self.cleaned_data.get("protocol") == models.Provider.Protocol.ANTHROPIC:
            raise forms.ValidationError("An api-version needs the OpenAI-compatible protocol.")
        return f"{url}?{query}"


class _BrainField(forms.ModelChoiceField[Brain]):
    def label_from_instance(self, obj: Brain) -> str:
        return obj.name_and_address


class ProviderGrantInline(admin.TabularInline[models.ProviderGrant, models.Provider]):
    model = models.ProviderGrant
    verbose_name = "grant"
    verbose_name_plural = "Brains that may use it"
    extra = 0

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.ProviderGrant]:
        is_shown = Q(brain=None) | Q(brain__in=_grantable(request))
        return super().get_queryset(request).filter(is_shown)

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **options: Any) -> Any:
        return db_field.formfield(form_class=_BrainField, queryset=_grantable(request))

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return may_grant(signed_in(request), obj)

    has_add_permission = has_delete_permission = has_view_permission = has_change_permission


def _grantable(request: HttpRequest) -> QuerySet[Brain]:
    return Brain.objects.filter(Q(owner=None) | Q(owner=signed_in(request)))


class KeeperInline(console.SuperusersOnly, GrantInline):
    model = models.ProviderKeeper
    verbose_name = "staff user"
    verbose_name_plural = "staff who may grant it"
    fields = ["user", "permission"]
    autocomplete_fields = ["user"]
    permission_label = "May grant"


@admin.register(models.Provider)
class ProviderAdmin(console.Audited):
    heading = "Model providers"
    form = ProviderForm
    list_display = ["name", "protocol", "base_url", "has_key", "brains"]
    list_filter = ["protocol"]
    search_fields = ["name", "base_url"]
    inlines = [ProviderGrantInline, KeeperInline]

    brains = console.annotation("brain_count", "Brains")

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Provider]:
        brains = visible_brains(signed_in(request))
        policies = models.ModelPolicy.objects.filter(provider=OuterRef("pk"), brain__in=brains)
        rows: QuerySet[models.Provider] = super().get_queryset(request)
        return rows.annotate(brain_count=console.count_of(policies))

    @admin.display(boolean=True)
    def has_key(self, provider: models.Provider) -> bool:
        return bool(provider.sealed_key)

    def save_model(
        self, request: HttpRequest, obj: models.Provider, form: Any, change: bool
    ) -> None:
        if key := form.cleaned_data["key"]:
            obj.sealed_key = encrypt_secret(key)
        elif obj.sealed_key and {"base_url", "protocol"} & set(form.changed_data):
            # Otherwise whoever may edit the address could have the key sent to themselves.
            obj.sealed_key = ""
            self.message_user(request, "The address changed, so enter the key again.", "WARNING")
        obj.save()

    def save_formset(self, request: HttpRequest, form: Any, formset: Any, change: bool) -> None:
        user, provider = signed_in(request), form.instance
        if formset.model is models.ProviderGrant:
            saved = formset.save(commit=False)
            for grant in formset.deleted_objects:
                revoke_grant(user, grant)
            for grant in saved:
                save_grant(user, grant)
            return
        added, removed = edited_grants([formset])
        for keepers, apply, verb in ((removed, remove_perm, "remove"), (added, assign_perm, "add")):
            for keeper in keepers:
                apply(keeper.codename, keeper.holder, provider)
                audit.record_by(user, f"provider.{verb}_keeper", provider, user=keeper.holder.pk)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        _, counts, lacking, protected = super().get_deleted_objects(objs, request)
        names = [f"{each}. Brains that use it stop learning with a model." for each in objs]
        return names, counts, lacking, protected

    def delete_model(self, request: HttpRequest, obj: models.Provider) -> None:
        self.delete_queryset(request, models.Provider.objects.filter(pk=obj.pk))

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[models.Provider]) -> None:
        delete_providers(signed_in(request), queryset)


@admin.register(models.ModelPolicy)
class ModelPolicyAdmin(console.ReadOnly, console.InBrainAdmin):
    heading = "Model use"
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

    spent = console.annotation("spent_today", "Spent today")
    backlog = console.annotation("work_count", "Backlog")
    set_aside = console.annotation("set_aside_count", "Set aside")

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.ModelPolicy]:
        spend = models.Spend.objects.filter(brain=OuterRef("brain"), day=today())
        set_aside = models.ModelWork.objects.exclude(set_aside_for="")
        rows: QuerySet[models.ModelPolicy] = super().get_queryset(request)
        return rows.annotate(
            spent_today=Coalesce(Subquery(spend.values("tokens")), 0),
            work_count=console.count_of(open_work().filter(brain=OuterRef("brain"))),
            set_aside_count=console.count_of(set_aside.filter(brain=OuterRef("brain"))),
        )

    @admin.display(description="Policies")
    def edit(self, policy: models.ModelPolicy) -> str:
        return console.link("Edit", "admin:memory_brainpolicies_change", policy.brain_id)

    @admin.action(description="Retry the backlog now")
    def retry(self, request: HttpRequest, policies: QuerySet[models.ModelPolicy]) -> None:
        self.invoke_on_each(request, operations.RETRY_MODEL, policies)


@admin.register(models.Spend)
class SpendAdmin(console.ReadOnly, console.InBrainAdmin):
    heading = "Model spend"
    least_role = Role.MANAGER
    list_display = ["day", "brain", "tokens"]
    search_fields = ["brain__name"]
    list_filter = ["day", ("brain", console.BrainFilter)]
    ordering = ["-day"]


@admin.register(models.EmbeddingVersion)
class EmbeddingVersionAdmin(console.ReadOnly, console.ConsoleAdmin):
    heading = "Embeddings"
    list_display = ["model_name", "dimensions", "progress", "started_at"]
    fields = ["model_name", "dimensions", "progress", "started_at", "checked_at"]
    actions = ["retry_refused", "re_embed"]

    @admin.display(description="Model")
    def model_name(self, version: models.EmbeddingVersion) -> str:
        """Name the model if it is the loaded one. The row itself holds only a digest."""
        if not (embedder := embedding.current()):
            return "A model that is not loaded"
        return settings.EMBEDDING_MODEL if embedder.name == version.model else "An earlier model"

    def progress(self, version: models.EmbeddingVersion) -> str:
        status = vectors.status_of(models.Entry.objects.all())
        return f"{status.done:,} of {status.total:,}, {status.refused:,} refused ({status.state})"

    @admin.action(description="Offer refused texts again", permissions=["administer"])
    def retry_refused(
        self, request: HttpRequest, versions: QuerySet[models.EmbeddingVersion]
    ) -> None:
        with transaction.atomic():
            for version in versions:
                audit.record_in_admin(signed_in(request), "embeddings.retry", version)
                vectors.retry_refused()
                self.message_user(request, "The refused texts are queued.", messages.SUCCESS)

    @admin.action(description="Re-embed everything…", permissions=["administer"])
    def re_embed(
        self, request: HttpRequest, versions: QuerySet[models.EmbeddingVersion]
    ) -> HttpResponse | None:
        if not embedding.is_enabled():
            reason = "Embedding is off, so nothing would replace the vectors. Set a model first."
            self.message_user(request, reason, messages.ERROR)
            return None
        if not self.is_confirmed(request):
            return self.ask_to_confirm(
                request,
                versions,
                lambda version: console.Effect(self.model_name(version), [self.progress(version)]),
                verb="Re-embed everything",
                warning="Every Brain's vectors are dropped and made anew. Until then, "
                "recall finds less by meaning.",
            )
        try:
            with transaction.atomic():
                for version in versions:
                    audit.record_in_admin(signed_in(request), "embeddings.rebuild", version)
                    vectors.embed_everything_again()
        except OperationalError:
            reason = "The vectors are in use, as by a backup. Nothing was changed. Try again."
            self.message_user(request, reason, messages.ERROR)
        else:
            self.message_user(request, "Re-embedding has begun.", messages.SUCCESS)
        return None
