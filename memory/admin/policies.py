"""Admin pages for what Brains capture, which models they use, and what those cost."""

from collections import ChainMap
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db import OperationalError, transaction
from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.http import HttpRequest, HttpResponse

from brains import audit
from brains.access import actor_for_user, visible_brains
from brains.core.admin import (
    BrainFilter,
    ConsoleAdmin,
    Effect,
    InBrainAdmin,
    ReadOnly,
    annotation,
    count_of,
    link,
)
from brains.core.operation import Operation, invoke
from brains.core.portal import signed_in
from brains.models import Role
from memory.embeddings import embedding
from memory.forms import BudgetsForm, CapturePolicyForm, LearningPolicyForm, ModelPolicyForm
from memory.llm.backlog import open_work, today
from memory.models import BrainPolicies, EmbeddingVersion, Entry, ModelPolicy, ModelWork, Spend
from memory.models.policies import DEFAULT_RETENTION_DAYS
from memory.policies import operations
from memory.policies.schemas import PoliciesOutput
from memory.policies.selectors import describe_losses, policies_of
from memory.search import vectors

# Each part of the page: the portal's form, the policy that it shows, and what saves it.
_PARTS: dict[str, tuple[type[forms.Form], str, Operation[Any, Any]]] = {
    "Capture": (CapturePolicyForm, "capture", operations.SET_CAPTURE),
    "Learning": (LearningPolicyForm, "learning", operations.SET_LEARNING),
    "Budgets": (BudgetsForm, "budgets", operations.SET_BUDGETS),
    "Model": (ModelPolicyForm, "model", operations.SET_MODEL),
}
_FIELDS = {
    title: {name: field for name, field in form.base_fields.items() if name != "shown"}
    for title, (form, _, _) in _PARTS.items()
}


def _values_of(policies: PoliciesOutput) -> dict[str, Any]:
    return {
        name: value for _, part, _ in _PARTS.values() for name, value in getattr(policies, part)
    }


class PoliciesForm(forms.ModelForm[BrainPolicies]):
    is_confirmed = forms.BooleanField(
        label="Remove what a stricter policy no longer allows", required=False
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        policies = policies_of(self.instance)
        self.initial.update(_values_of(policies))
        if "provider" in self.fields:
            names = policies.model.providers
            self.fields["provider"].choices = [("", "None"), *zip(names, names, strict=True)]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.errors or self.cleaned_data["is_confirmed"]:
            return
        if losses := describe_losses(self.instance, self.cleaned_data):
            self.add_error("is_confirmed", f"{losses} Tick this to go ahead.")


@admin.register(BrainPolicies)
class PoliciesAdmin(ConsoleAdmin):
    # It takes only the fields of the portal's forms, since admin has a stale-edit check of its own.
    form = type("PoliciesForm", (PoliciesForm,), dict(ChainMap(*_FIELDS.values())))
    fieldsets = [
        (title, {"fields": [*fields, *["is_confirmed"] * (title == "Capture")]})
        for title, fields in _FIELDS.items()
    ]
    list_display = ["name", "slug", "share_sessions", "retention", "checkpoints", "review_findings"]
    list_filter = ["share_sessions", "checkpoints", "review_findings"]
    search_fields = ["name", "slug"]

    retention = annotation("retention_days", "Days to keep sessions")

    def get_queryset(self, request: HttpRequest) -> QuerySet[BrainPolicies]:
        managed = visible_brains(signed_in(request), Role.MANAGER)
        days = Coalesce("capture_policy__retention_days", DEFAULT_RETENTION_DAYS)
        return BrainPolicies.objects.filter(pk__in=managed).annotate(retention_days=days)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        """Return the Brain. A read-only page shows attributes, so there it gets its policies'."""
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
        for title, (_, _, operation) in _PARTS.items():
            if _FIELDS[title].keys() & set(form.changed_data):
                values = {name: form.cleaned_data[name] for name in _FIELDS[title]}
                invoke(operation, actor, {k: v for k, v in values.items() if v != ""})


@admin.register(ModelPolicy)
class ModelPolicyAdmin(ReadOnly, InBrainAdmin):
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

    @admin.display(description="Policies")
    def edit(self, policy: ModelPolicy) -> str:
        return link("Edit", "admin:memory_brainpolicies_change", policy.brain_id)

    @admin.action(description="Retry the backlog now")
    def retry(self, request: HttpRequest, policies: QuerySet[ModelPolicy]) -> None:
        self.invoke_on_each(request, operations.RETRY_MODEL, policies)


@admin.register(Spend)
class SpendAdmin(ReadOnly, InBrainAdmin):
    heading = "Model spend"
    least_role = Role.MANAGER
    list_display = ["day", "brain", "tokens"]
    search_fields = ["brain__name"]
    list_filter = ["day", ("brain", BrainFilter)]
    ordering = ["-day"]


@admin.register(EmbeddingVersion)
class EmbeddingVersionAdmin(ReadOnly, ConsoleAdmin):
    heading = "Embeddings"
    list_display = ["model_name", "dimensions", "progress", "started_at"]
    fields = ["model_name", "dimensions", "progress", "started_at", "checked_at"]
    actions = ["retry_refused", "re_embed"]

    @admin.display(description="Model")
    def model_name(self, version: EmbeddingVersion) -> str:
        """Name the model if it is the loaded one. The row itself holds only a digest."""
        if not (embedder := embedding.current()):
            return "A model that is not loaded"
        return settings.EMBEDDING_MODEL if embedder.name == version.model else "An earlier model"

    def progress(self, version: EmbeddingVersion) -> str:
        status = vectors.status_of(Entry.objects.all())
        return f"{status.done:,} of {status.total:,}, {status.refused:,} refused ({status.state})"

    @admin.action(description="Offer refused texts again", permissions=["administer"])
    def retry_refused(self, request: HttpRequest, versions: QuerySet[EmbeddingVersion]) -> None:
        with transaction.atomic():
            for version in versions:
                audit.record_in_admin(signed_in(request), "embeddings.retry", version)
                vectors.retry_refused()
                self.message_user(request, "The refused texts are queued.", messages.SUCCESS)

    @admin.action(description="Re-embed everything…", permissions=["administer"])
    def re_embed(
        self, request: HttpRequest, versions: QuerySet[EmbeddingVersion]
    ) -> HttpResponse | None:
        if not embedding.is_enabled():
            reason = "Embedding is off, so nothing would replace the vectors. Set a model first."
            self.message_user(request, reason, messages.ERROR)
            return None
        if not self.is_confirmed(request):
            return self.ask_to_confirm(
                request,
                versions,
                lambda version: Effect(self.model_name(version), [self.progress(version)]),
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
