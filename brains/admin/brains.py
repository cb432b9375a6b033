"""Admin pages for Brains, their roles and their repositories."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import Exists, F, ForeignObjectRel, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from brains import operations
from brains.access import actor_for_user, brains_at, visible_brains
from brains.admin.grants import GrantInline, edited_grants, warn_of_unmanaged
from brains.core import admin as base
from brains.core.errors import Invalid
from brains.core.operation import invoke
from brains.core.portal import signed_in
from brains.models import (
    PERSONAL_SLUG,
    Brain,
    GroupRole,
    Repository,
    RepositoryAlias,
    Role,
    UserRole,
)
from brains.services.deletion import delete_brain
from brains.services.members import record_role_change, set_role, unmanaged_brains
from recollect_client._shared.remotes import normalise_remote


class UserRoleInline(GrantInline):
    model = UserRole
    fields = ["user", "permission"]
    autocomplete_fields = ["user"]
    permission_label = "Role"


class GroupRoleInline(GrantInline):
    model = GroupRole
    fields = ["group", "permission"]
    autocomplete_fields = ["group"]
    permission_label = "Role"


class ManagerFilter(base.ConditionFilter):
    title = parameter_name = "manager"
    conditions = {"yes": ("Has one", Q(is_managed=True)), "no": ("Has none", Q(is_managed=False))}


class BrainForm(forms.ModelForm[Brain]):
    def clean_slug(self) -> str:
        slug: str = self.cleaned_data["slug"]
        if slug == PERSONAL_SLUG or brains_at(slug).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("A Brain already has this address.")
        return slug


@admin.register(Brain)
class BrainAdmin(base.Audited):
    form = BrainForm
    fields = ["name", "slug", "description"]
    list_display = ["name", "slug", "users", "groups", "managed", "share_sessions", "created_at"]
    list_filter = [ManagerFilter, "share_sessions"]
    search_fields = ["name", "slug"]
    inlines = [UserRoleInline, GroupRoleInline]

    users = base.annotation("user_count", "Users")
    groups = base.annotation("group_count", "Groups")
    managed = base.annotation("is_managed", "Has a manager", boolean=True)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Brain]:
        brains = visible_brains(signed_in(request), Role.MANAGER).filter(owner=None)
        return brains.annotate(
            user_count=base.count_of(UserRole.objects.filter(content_object=OuterRef("pk"))),
            group_count=base.count_of(GroupRole.objects.filter(content_object=OuterRef("pk"))),
            is_managed=~Exists(unmanaged_brains().filter(pk=OuterRef("pk"))),
        )

    def get_fields(self, request: HttpRequest, obj: Brain | None = None) -> Any:
        return [*self.fields, "portal"] if obj else self.fields

    def get_readonly_fields(self, request: HttpRequest, obj: Brain | None = None) -> list[str]:
        return ["portal"] if obj else []

    @admin.display(description="See also")
    def portal(self, brain: Brain) -> str:
        policies = base.link("Policies", "admin:memory_brainpolicies_change", brain.pk)
        return format_html("{} · {}", policies, base.link("Erase text", "erase_text", brain.slug))

    def has_delete_permission(self, request: HttpRequest, obj: Brain | None = None) -> bool:
        return self.has_administer_permission(request)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Show only counts. The stock page would load every row, and name private sessions."""
        brains = list(objs)
        counts = {}
        for relation in (f for f in self.opts.get_fields() if isinstance(f, ForeignObjectRel)):
            model: Any = relation.related_model
            rows = model._base_manager.filter(**{f"{relation.field.name}__in": brains})
            if count := rows.count():
                counts[str(model._meta.verbose_name_plural)] = count
        names = [f"{brain}, with all that it holds. Only its audit log stays." for brain in brains]
        return names, dict(sorted(counts.items())), set(), []

    def log_deletions(self, request: HttpRequest, queryset: QuerySet[Brain]) -> Any:
        # `delete_brain` writes the audit row, in the transaction that deletes.
        return base.ConsoleAdmin.log_deletions(self, request, queryset)

    def delete_model(self, request: HttpRequest, obj: Brain) -> None:
        if not delete_brain(signed_in(request), obj):
            note = f"{obj} is closed. The audit log shows brain.purge once its contents are gone."
            self.message_user(request, note, messages.INFO)

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Brain]) -> None:
        for brain in queryset:
            self.delete_model(request, brain)

    def save_model(self, request: HttpRequest, obj: Brain, form: Any, change: bool) -> None:
        user = signed_in(request)
        if change:
            actor = actor_for_user(user, form.initial["slug"])
            invoke(operations.UPDATE_BRAIN, actor, {n: getattr(obj, n) for n in form.changed_data})
            return
        obj.save()
        set_role(obj, user, Role.MANAGER)
        record_role_change(actor_for_user(user, obj.slug), obj, user, Role.MANAGER)

    def construct_change_message(self, *args: Any, **kwargs: Any) -> Any:
        # The operations write the audit rows.
        return base.ConsoleAdmin.construct_change_message(self, *args, **kwargs)

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        brain = form.instance
        actor = actor_for_user(signed_in(request), brain.slug)
        added, removed = edited_grants(formsets)
        holders = [grant.holder for grant in added]
        if twice := next((holder for holder in holders if holders.count(holder) > 1), None):
            raise Invalid(f"{twice} is given two roles. Keep one: each includes those below it.")
        # Managers first, so that one save can hand the Brain over.
        for grant in sorted(added, key=lambda grant: grant.codename != Role.MANAGER.codename):
            role = Role.from_codename(grant.codename)
            invoke(operations.GRANT_ROLE, actor, {"role": role, **grant.naming})
        for grant in removed:
            # Unless a new role has replaced it already.
            if grant.holder not in holders:
                invoke(operations.REVOKE_ROLE, actor, grant.naming)
        warn_of_unmanaged(request, Brain.objects.filter(pk=brain.pk))


class AliasForm(forms.ModelForm[RepositoryAlias]):
    def clean_key(self) -> str:
        key = normalise_remote(self.cleaned_data["key"])
        if not key:
            raise forms.ValidationError("Give a git remote, such as git.example/acme/shop.")
        self.instance.brain = self.instance.repository.brain
        others = RepositoryAlias.objects.exclude(pk=self.instance.pk)
        if others.filter(brain=self.instance.brain, key=key).exists():
            raise forms.ValidationError("This remote already names a repository of the Brain.")
        return key


class AliasFormSet(forms.BaseInlineFormSet[RepositoryAlias, Repository, Any]):
    def clean(self) -> None:
        super().clean()
        kept = [form.cleaned_data for form in self.forms if not form.cleaned_data.get("DELETE")]
        keys = [values["key"] for values in kept if "key" in values]
        if len(keys) != len(set(keys)):
            raise forms.ValidationError("Two of these are the same remote. Keep one.")


class AliasInline(admin.TabularInline[RepositoryAlias, Repository]):
    model = RepositoryAlias
    form = AliasForm
    formset = AliasFormSet
    extra = 0

    def get_queryset(self, request: HttpRequest) -> QuerySet[RepositoryAlias]:
        """Hide the alias of its own key. Without that, the repository would be added anew."""
        return super().get_queryset(request).exclude(key=F("repository__key"))


@admin.register(Repository)
class RepositoryAdmin(base.NoAddOrDelete, base.Audited, base.InBrainAdmin):
    list_display = ["key", "brain", "created_at"]
    list_filter = [("brain", base.BrainFilter)]
    readonly_fields = ["key", "brain"]
    search_fields = ["key"]
    inlines = [AliasInline]
