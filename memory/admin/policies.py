"""The admin page for a Brain's policies, which joins the portal's four forms into one."""

from collections import ChainMap
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpRequest

from brains.access import actor_for_user, visible_brains
from brains.core.admin import ConsoleAdmin, annotation
from brains.core.operation import Operation, invoke
from brains.core.portal import signed_in
from brains.models import Role
from memory import forms as portal
from memory.models import BrainPolicies
from memory.models.policies import DEFAULT_RETENTION_DAYS
from memory.policies import operations
from memory.policies.schemas import PoliciesOutput
from memory.policies.selectors import describe_losses, policies_of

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


class PoliciesForm(forms.ModelForm[BrainPolicies]):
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


@admin.register(BrainPolicies)
class PoliciesAdmin(ConsoleAdmin):
    # It takes only the fields of the portal's forms, since admin has a stale-edit check of its own.
    form = type("PoliciesForm", (PoliciesForm,), dict(ChainMap(*_FIELDS.values())))
    fieldsets = [
        (part.title(), {"fields": [*fields, "is_confirmed"] if part == "capture" else [*fields]})
        for part, fields in _FIELDS.items()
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
