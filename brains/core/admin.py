"""Base classes, mixins and columns that every app's admin shares."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from django import forms
from django.contrib import admin, messages
from django.contrib.admin.utils import NestedObjects, unquote
from django.contrib.auth.models import Group
from django.db import transaction
from django.db.models import Func, IntegerField, Model, Q, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.response import TemplateResponse
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.html import format_html
from django.utils.text import capfirst

from brains import audit
from brains.access import actor_for_user, visible_brains
from brains.core.database import Lock, advisory_lock
from brains.core.errors import DomainError, TooLarge
from brains.core.operation import Operation, invoke
from brains.core.portal import signed_in
from brains.models import Role

_MAX_TO_CONFIRM = 100
_STALE = "Nothing was saved: this had changed since you opened it. Here it is as it stands now."
_FILTER_LOOKUPS = ("", "__exact", "__id__exact", "__isnull", "__isempty", "__gte", "__lt")


class Effect(NamedTuple):
    """What an action will do to one row, for its confirmation page."""

    subject: str
    lines: Sequence[str]


class ConsoleAdmin(admin.ModelAdmin[Any]):
    """The base of every admin page. It leaks no hidden field, and refuses stale edits."""

    # Replaces the model's plural name, in the index and above the list.
    heading = ""
    list_per_page = 50

    def has_administer_permission(self, request: HttpRequest) -> bool:
        """Allow only superusers. It guards actions that affect the whole installation."""
        return signed_in(request).is_superuser

    def lookup_allowed(self, lookup: str, value: Any, request: HttpRequest | None = None) -> bool:
        """Allow only the page's own filters: `?title__startswith=` would reveal a hidden field."""
        for entry in self.list_filter:
            name = entry[0] if isinstance(entry, tuple | list) else entry
            name = getattr(name, "parameter_name", name)
            if lookup in [f"{name}{suffix}" for suffix in _FILTER_LOOKUPS]:
                return True
        return False

    def get_list_select_related(self, request: HttpRequest) -> Any:
        """Join every relation shown. Stock admin fetches nullable ones row by row."""
        relations = [field.name for field in self.opts.fields if field.is_relation]
        shown = [name for name in relations if name in self.list_display]
        return self.list_select_related or shown

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Count dependent rows without naming them, since they may be private."""
        _, counts, lacking, _ = super().get_deleted_objects(objs, request)
        collector = NestedObjects(using="default")
        collector.collect(objs)
        kinds = Counter(row._meta.verbose_name_plural for row in collector.protected)
        protected = [f"{capfirst(kind)}: {count}" for kind, count in kinds.items()]
        return [str(row) for row in objs], counts, lacking, protected

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        title = self.heading or capfirst(self.opts.verbose_name_plural)
        return super().changelist_view(request, {"title": title, **(extra_context or {})})

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        """Roll the save back on a domain error, and show the form again with its message."""
        try:
            with transaction.atomic():
                if object_id and self._is_stale(request, unquote(object_id)):
                    self.message_user(request, _STALE, messages.ERROR)
                    return redirect(request.get_full_path())
                return super().changeform_view(request, object_id, *args, **kwargs)
        except DomainError as error:
            request.refusal = error.message  # type: ignore[attr-defined]
            return super().changeform_view(request, object_id, *args, **kwargs)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if (row := context["original"]) and self.has_change_permission(request, row):
            context["version"] = request.POST.get("_version") or self._version_of(request, row)
        return super().render_change_form(request, context, *args, **kwargs)

    def _is_stale(self, request: HttpRequest, key: str) -> bool:
        """Return whether the row has changed since its form was rendered, and lock it."""
        if not (shown := request.POST.get("_version")):
            return False
        advisory_lock(Lock.ADMIN, f"{self.opts.label}:{key}")
        row = self.get_object(request, key)
        return row is not None and shown != self._version_of(request, row)

    def _version_of(self, request: HttpRequest, row: Model) -> str:
        """Return a digest of all that the row's page can change."""
        form = self.get_form(request, row, change=True)(instance=row)
        values = [field.value() for field in form]
        values = [sorted(map(str, each)) if isinstance(each, list) else each for each in values]
        for formset, inline in self.get_formsets_with_inlines(request, row):
            if inline.has_change_permission(request, row):
                inner = formset(instance=row, queryset=inline.get_queryset(request))
                values += [[field.value() for field in each] for each in inner.initial_forms]
        return salted_hmac("admin form", repr(values)).hexdigest()

    def get_form(
        self, request: HttpRequest, obj: Any = None, change: bool = False, **options: Any
    ) -> Any:
        form = super().get_form(request, obj, change=change, **options)
        if not (refusal := getattr(request, "refusal", None)):
            return form

        def clean(refused: forms.ModelForm[Any]) -> None:
            raise forms.ValidationError(refusal)

        return type(form.__name__, (form,), {"clean": clean})

    def is_confirmed(self, request: HttpRequest) -> bool:
        return "confirmed" in request.POST

    def ask_to_confirm(
        self,
        request: HttpRequest,
        rows: QuerySet[Any],
        effect_on: Callable[[Any], Effect],
        *,
        verb: str,
        warning: str,
        form: forms.Form | None = None,
    ) -> HttpResponse:
        """Render a confirmation page. It posts back the ids shown, so newer rows are left out."""
        shown = list(rows[: _MAX_TO_CONFIRM + 1])
        if len(shown) > _MAX_TO_CONFIRM:
            raise TooLarge(f"Select at most {_MAX_TO_CONFIRM} rows, so that each can be checked.")
        noun = self.opts.verbose_name if len(shown) == 1 else self.opts.verbose_name_plural
        context = {
            **self.admin_site.each_context(request),
            "title": f"{verb}?" if " " in verb else f"{verb} {len(shown)} {noun}?",
            "opts": self.opts,
            "action": request.POST["action"],
            "rows": shown,
            "effects": [effect_on(row) for row in shown],
            "verb": verb,
            "warning": warning,
            "form": form,
        }
        return TemplateResponse(request, "admin/confirm.html", context)


class Audited(ConsoleAdmin):
    """An admin page that copies its history into the audit log, without any user's text."""

    def audit_details(self, obj: Any) -> dict[str, audit.Detail]:
        """Return the values to log. Give only ids, switches and fixed words."""
        return {}

    def log_addition(self, request: HttpRequest, obj: Any, message: Any) -> Any:
        self._audit(request, "create", obj)
        return super().log_addition(request, obj, message)

    def construct_change_message(
        self, request: HttpRequest, form: Any, formsets: Any, add: bool = False
    ) -> Any:
        message = super().construct_change_message(request, form, formsets, add)
        if not add:
            # The form that sets a password has a user, and no instance.
            row = getattr(form, "instance", None) or form.user
            fields = [n for part in message for n in part.get("changed", {}).get("fields", [])]
            # "From → to" is logged only for switches, numbers and fixed choices.
            plain = (forms.BooleanField, forms.IntegerField, forms.TypedChoiceField)
            names = [name for name in form.changed_data if isinstance(form.fields.get(name), plain)]
            changes = audit.changes(form.initial, {name: form.cleaned_data[name] for name in names})
            self._audit(request, "update", row, fields=", ".join(fields), **changes)
        return message

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Any]) -> Any:
        for obj in queryset:
            self._audit(request, "delete", obj)
        return super().log_deletions(request, queryset)

    def _audit(self, request: HttpRequest, verb: str, obj: Model, /, **more: audit.Detail) -> None:
        details = self.audit_details(obj) | more
        # The family `group` is the tool groups'. The API calls a group of users a team.
        family = "team" if isinstance(obj, Group) else obj._meta.model_name
        audit.record_in_admin(signed_in(request), f"{family}.{verb}", obj, **details)


class InBrainAdmin(ConsoleAdmin):
    """An admin page for rows of the Brains in which the user has at least `least_role`."""

    # The field that identifies a row, which is also the name of the operations' argument.
    addressed_by = "id"
    least_role = Role.READER

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        brains = visible_brains(signed_in(request), self.least_role)
        return super().get_queryset(request).filter(brain__in=brains)

    def invoke_on(
        self, request: HttpRequest, operation: Operation[Any, Any], row: Any, **arguments: Any
    ) -> Any:
        key = self.addressed_by
        target = {key: getattr(row, key)} if key in operation.input.model_fields else {}
        actor = actor_for_user(signed_in(request), row.brain.slug)
        return invoke(operation, actor, target | arguments)

    def invoke_on_each(
        self,
        request: HttpRequest,
        operation: Operation[Any, Any],
        rows: Iterable[Model],
        **arguments: Any,
    ) -> None:
        done = 0
        for row in rows:
            try:
                self.invoke_on(request, operation, row, **arguments)
                done += 1
            except DomainError as error:
                self.message_user(request, f"{row}: {error.message}", messages.ERROR)
        if done:
            noun = self.opts.verbose_name if done == 1 else self.opts.verbose_name_plural
            self.message_user(request, f"Done for {done} {noun}.", messages.SUCCESS)


class NoAddOrDelete:
    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_delete_permission = has_add_permission


class ReadOnly(NoAddOrDelete):
    """A mixin for evidence and records, which change only through operations."""

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class SuperusersOnly:
    """A mixin for settings that affect every Brain. It ignores a staff account's permissions."""

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return signed_in(request).is_superuser

    has_add_permission = has_change_permission = has_delete_permission = has_view_permission


class ReadOnlyInline(ReadOnly, admin.TabularInline[Any, Any]):
    extra = 0
    # The lookup from a row to its Brain. If set, only rows of Brains that the user manages show.
    brain_path = ""

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        relations = [field.name for field in self.opts.fields if field.is_relation]
        rows = super().get_queryset(request).select_related(*relations)
        if not self.brain_path:
            return rows
        managed = visible_brains(signed_in(request), Role.MANAGER)
        return rows.select_related(self.brain_path).filter(**{f"{self.brain_path}__in": managed})


class BrainFilter(admin.RelatedFieldListFilter):
    """Lists only visible Brains. The stock filter would name other people's personal ones."""

    def field_choices(self, field: Any, request: HttpRequest, model_admin: Any) -> list[Any]:
        return [(each.pk, each.name_and_address) for each in visible_brains(signed_in(request))]


class ConditionFilter(admin.SimpleListFilter):
    """A filter whose choices are a table from each value to its label and its condition."""

    conditions: dict[str, tuple[str, Q]]

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(value, label) for value, (label, _) in self.conditions.items()]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
        _, condition = self.conditions.get(self.value() or "", ("", Q()))
        return queryset.filter(condition)


def count_of(rows: QuerySet[Any]) -> Subquery:
    """Return a subquery that counts rows. Unlike joined counts, several do not multiply."""
    counted = rows.order_by().annotate(total=Func("pk", function="COUNT")).values("total")
    return Subquery(counted, output_field=IntegerField())


def annotation(name: str, description: str, *, boolean: bool = False) -> Callable[..., Any]:
    """Return a sortable column for a value that `get_queryset` annotates."""

    @admin.display(description=description, ordering=name, boolean=boolean)
    def column(model_admin: Any, row: Model) -> Any:
        return getattr(row, name, None)

    return column


def badge(label: str, tone: str = "plain") -> str:
    return format_html('<span class="state {}">{}</span>', tone, label)


def link(label: str, page: str, *parts: object) -> str:
    return format_html('<a href="{}">{}</a>', reverse(page, args=parts), label)
