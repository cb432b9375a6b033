"""What every app's admin shares."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin, messages
from django.db.models import Model, QuerySet
from django.http import HttpRequest

from brains import audit
from brains.access import actor_for_user, visible_brains
from brains.errors import DomainError
from brains.operation import Operation, invoke
from brains.portal import signed_in


class ReadOnly:
    """For evidence and records: they change only through operations."""

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class Audited(admin.ModelAdmin[Any]):
    """Copies what admin's own history records into the audit log, without the values."""

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._audit(request, "create", obj)
        return super().log_addition(request, obj, message)

    def log_change(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        fields = [name for part in message for name in part.get("changed", {}).get("fields", [])]
        self._audit(request, "update", obj, fields=", ".join(fields))
        return super().log_change(request, obj, message)

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        for obj in queryset:
            self._audit(request, "delete", obj)
        return super().log_deletions(request, queryset)

    def _audit(self, request: HttpRequest, verb: str, obj: Model, **details: str) -> None:
        audit.record_in_admin(signed_in(request), f"{obj._meta.model_name}.{verb}", obj, **details)


class ReadOnlyInline(ReadOnly, admin.TabularInline[Any, Any]):
    extra = 0


class BrainFilter(admin.RelatedFieldListFilter):
    """The stock filter would list every Brain, other people's personal ones too."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return list(visible_brains(signed_in(request)).values_list("pk", "name"))


class InBrainAdmin(admin.ModelAdmin[Any]):
    """Rows of the Brains that the administrator may read, which excludes others' personal ones."""

    # The field, and the argument, by which operations name a row.
    addressed_by = "id"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).filter(brain__in=visible_brains(signed_in(request)))

    def invoke_on_each(
        self,
        request: HttpRequest,
        operation: Operation[Any, Any],
        rows: Iterable[Model],
        **arguments: Any,
    ) -> None:
        done, key = 0, self.addressed_by
        for row in rows:
            try:
                actor = actor_for_user(signed_in(request), row.brain.slug)  # type: ignore[attr-defined]
                target = {key: getattr(row, key)} if key in operation.input.model_fields else {}
                invoke(operation, actor, target | arguments)
                done += 1
            except DomainError as error:
                self.message_user(request, f"{row}: {error.message}", messages.ERROR)
        if done:
            self.message_user(request, f"{operation.name}: {done} done.", messages.SUCCESS)
