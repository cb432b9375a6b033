"""The admin pages for groups, which the API calls teams, and for users."""

from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django import forms
from django.contrib import admin, messages
from django.contrib.admin.widgets import AutocompleteSelectMultiple
from django.contrib.auth.admin import GroupAdmin, UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import Group, User
from django.core.exceptions import ValidationError
from django.db.models import OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from brains import audit
from brains.access import visible_brains
from brains.admin.grants import warn_of_unmanaged
from brains.admin.records import TokenInline
from brains.core.admin import Audited, Effect, ReadOnlyInline, annotation, badge, count_of, link
from brains.core.errors import Forbidden, StateConflict
from brains.core.portal import signed_in
from brains.models import Brain, GroupRole, Role, Token, UserRole
from brains.services import accounts
from brains.services.members import brains_relying_on_groups, brains_relying_on_users
from brains.sso import providers
from config.console.offboarding import (
    after_leaving,
    check_may_offboard,
    describe_offboarding,
    offboard,
)
from tools.models import TeamGrant, ToolRight, UserGrant

Membership = User.groups.through

admin.site.unregister([EmailAddress, Group, User])


class RolesInline(ReadOnlyInline):
    verbose_name_plural = "Brain roles"
    brain_path = "content_object"
    fields = ["brain", "role"]
    readonly_fields = ["brain", "role"]

    def brain(self, row: Any) -> str:
        return link(row.content_object.name, "admin:brains_brain_change", row.content_object_id)

    def role(self, row: Any) -> str:
        return Role.from_codename(row.permission.codename).label


class RightsInline(ReadOnlyInline):
    verbose_name_plural = "tool rights"
    brain_path = "content_object__brain"
    fields = ["tool_group", "right", "flag"]
    readonly_fields = ["tool_group", "right", "flag"]

    def tool_group(self, row: Any) -> str:
        group = row.content_object
        return link(f"{group} in {group.brain}", "admin:tools_toolgroup_change", group.pk)

    def right(self, row: Any) -> str:
        return ToolRight.from_codename(row.permission.codename).label

    def flag(self, row: Any) -> str:
        return badge("Self-granted", "warn") if row.self_granted else ""


class MembershipAdmin(Audited):
    """The base of the users' and groups' pages. It audits who joins and leaves a group."""

    # The side of a membership that this page edits.
    side = ""

    def get_inlines(self, request: HttpRequest, obj: Any = None) -> Any:
        return self.inlines if obj else []

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        administrator = signed_in(request)
        rows = Membership.objects.filter(**{self.side: form.instance}).select_related("user")
        before = {(row.user, row.group_id) for row in rows.all()}
        super().save_related(request, form, formsets, change)
        if "members" in form.changed_data:
            form.instance.user_set.set(form.cleaned_data["members"])
        after = {(row.user, row.group_id) for row in rows.all()}
        for user, group in after - before:
            accounts.record_joining(administrator, user, group, self_granted=user == administrator)
        after_leaving(administrator, before - after)
        if "is_superuser" in form.changed_data:
            shared = Brain.objects.filter(owner=None)
            accounts.end_lapsed_access(administrator, form.instance, shared)
        if before - after or "is_active" in form.changed_data:
            warn_of_unmanaged(request, visible_brains(administrator, Role.MANAGER))


class GroupRolesInline(RolesInline):
    model = GroupRole


class GroupRightsInline(RightsInline):
    model = TeamGrant


class TeamForm(forms.ModelForm[Group]):
    members = forms.ModelMultipleChoiceField(
        User.objects.all(),
        required=False,
        widget=AutocompleteSelectMultiple(Membership._meta.get_field("user"), admin.site),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["members"] = list(self.instance.user_set.all())


@admin.register(Group)
class TeamAdmin(MembershipAdmin, GroupAdmin):
    side = "group"
    form = TeamForm
    fieldsets = [
        (None, {"fields": ["name", "members"]}),
        ("Administration", {"fields": ["permissions"], "classes": ["collapse"]}),
    ]
    list_display = ["name", "size", "roles", "rights"]
    inlines = [GroupRolesInline, GroupRightsInline]

    size = annotation("member_count", "Members")
    roles = annotation("role_count", "Brain roles")
    rights = annotation("right_count", "Tool rights")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        managed, group = visible_brains(signed_in(request), Role.MANAGER), OuterRef("pk")
        rows: QuerySet[Group] = super().get_queryset(request)
        return rows.annotate(
            member_count=count_of(Membership.objects.filter(group=group)),
            role_count=count_of(GroupRole.objects.filter(group=group, content_object__in=managed)),
            right_count=count_of(
                TeamGrant.objects.filter(group=group, content_object__brain__in=managed)
            ),
        )

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Allow only superusers, since a group carries roles in any Brain and permissions here."""
        return self.has_administer_permission(request)

    has_change_permission = has_delete_permission = has_add_permission

    def members(self, group: Group) -> str:
        """List the members, in place of the form's field, for staff who may only view."""
        return ", ".join(user.username for user in group.user_set.order_by("username"))

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        names, counts, lacking, protected = super().get_deleted_objects(objs, request)
        relying = brains_relying_on_groups(list(objs))
        protected += [f"The last manager of {brain}. Appoint another first." for brain in relying]
        return names, counts, lacking, protected

    def delete_model(self, request: HttpRequest, obj: Group) -> None:
        self.delete_queryset(request, Group.objects.filter(pk=obj.pk))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Group]) -> None:
        rows = Membership.objects.filter(group__in=list(queryset)).select_related("user")
        memberships = [(row.user, row.group_id) for row in rows]
        # Before the groups are deleted, since their roles tell which Brains their members leave.
        rows.delete()
        after_leaving(signed_in(request), memberships)
        queryset.delete()


class UserRolesInline(RolesInline):
    model = UserRole


class UserRightsInline(RightsInline):
    model = UserGrant


class PersonForm(UserChangeForm[User]):
    # The stock field shows the start of the hash and of its salt.
    password = None  # type: ignore[assignment]

    def clean_username(self) -> str:
        """Refuse a name that differs from another only in case, which sign-in ignores."""
        username: str = self.cleaned_data["username"]
        namesakes = User.objects.filter(username__iexact=username).exclude(pk=self.instance.pk)
        if "username" in self.changed_data and namesakes.exists():
            raise ValidationError("A user with that username already exists. Case is ignored.")
        return username


class SuccessorForm(forms.Form):
    successor = forms.ModelChoiceField(User.objects.none(), label="New manager")

    def __init__(self, data: Any, leaving: list[User]) -> None:
        super().__init__(data)
        field: Any = self.fields["successor"]
        staying = User.objects.filter(is_active=True).exclude(pk__in=[user.pk for user in leaving])
        field.queryset = staying.order_by("username")
        self.brains = [brain.name for brain in brains_relying_on_users(leaving)]
        field.required = bool(self.brains)
        field.help_text = f"These Brains would have no manager: {', '.join(self.brains)}."


@admin.register(User)
class PersonAdmin(MembershipAdmin, UserAdmin[User]):
    side = "user"
    form = PersonForm
    fieldsets = [
        (None, {"fields": ["username", "first_name", "last_name", "email"]}),
        ("Access", {"fields": ["is_active", "groups", "last_login", "date_joined"]}),
        (
            "Administration",
            {"fields": ["is_staff", "is_superuser", "user_permissions"], "classes": ["collapse"]},
        ),
    ]
    list_display = ["username", "email", "state", "teams", "roles", "live_tokens", "last_login"]
    list_filter = ["is_active", "is_staff", "is_superuser", "groups", "last_login"]
    autocomplete_fields = ["groups"]
    filter_horizontal = ["user_permissions"]
    inlines = [UserRolesInline, UserRightsInline, TokenInline]
    actions = ["offboard", "reset_two_factor"]

    roles = annotation("role_count", "Brain roles")
    live_tokens = annotation("token_count", "Live tokens")

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        managed, user = visible_brains(signed_in(request), Role.MANAGER), OuterRef("pk")
        tokens = Token.objects.filter(user=user, brain__in=managed, parent=None, revoked_at=None)
        rows: QuerySet[User] = super().get_queryset(request)
        return rows.prefetch_related("groups").annotate(
            role_count=count_of(UserRole.objects.filter(user=user, content_object__in=managed)),
            token_count=count_of(tokens),
        )

    def audit_details(self, obj: User) -> dict[str, audit.Detail]:
        return {name: getattr(obj, name) for name in ("is_active", "is_staff", "is_superuser")}

    def get_fieldsets(self, request: HttpRequest, obj: User | None = None) -> Any:
        if obj is None:
            return self.add_fieldsets
        password = "password_with_link" if signed_in(request).is_superuser else "password_state"
        sign_in = {"fields": [password, "linked_providers", "two_factor"]}
        identity, *rest = self.fieldsets
        return [identity, ("Sign-in", sign_in), *rest]

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        fixed = ["password_state", "password_with_link", "linked_providers", "two_factor"]
        fixed += ["last_login", "date_joined"]
        if not signed_in(request).is_superuser:
            if obj and not obj.is_active:
                # Reactivating would undo a superuser's offboarding.
                fixed.append("is_active")
            # Otherwise whoever may edit users could give themselves everything.
            return [*fixed, "is_staff", "is_superuser", "user_permissions", "groups", "email"]
        # So that nobody locks themselves out.
        return [*fixed, "is_active", "is_staff", "is_superuser"] if obj == request.user else fixed

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        if obj and (obj.is_staff or obj.is_superuser) and not signed_in(request).is_superuser:
            return False
        return super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        # Claims keep their authors. Offboarding ends an account's access.
        return False

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> Any:
        if not signed_in(request).is_superuser:
            raise Forbidden("Only a superuser may set a password, since it opens the account.")
        return super().user_change_password(request, id, form_url)

    @admin.display(description="Password")
    def password_state(self, user: User) -> str:
        return "Set" if user.has_usable_password() else "None"

    @admin.display(description="Password")
    def password_with_link(self, user: User) -> str:
        change = link("Set a new one", "admin:auth_user_password_change", user.pk)
        return format_html("{} · {}", self.password_state(user), change)

    def linked_providers(self, user: User) -> str:
        names = providers.names()
        linked = SocialAccount.objects.filter(user=user).values_list("provider", flat=True)
        return ", ".join(sorted(names.get(key, f"{key} (not set up)") for key in linked)) or "None"

    @admin.display(description="Two-factor sign-in")
    def two_factor(self, user: User) -> str:
        is_on = Authenticator.objects.filter(user=user, type=Authenticator.Type.TOTP).exists()
        return "On" if is_on else "Off"

    @admin.display(ordering="is_active")
    def state(self, user: User) -> str:
        if not user.is_active:
            return badge("Deactivated")
        if user.is_superuser or user.is_staff:
            return badge("Superuser" if user.is_superuser else "Staff", "warn")
        return badge("Active", "good")

    @admin.display(description="Groups")
    def teams(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    @admin.action(description="Turn off two-factor sign-in", permissions=["administer"])
    def reset_two_factor(self, request: HttpRequest, users: QuerySet[User]) -> None:
        count = sum(accounts.reset_two_factor(user, by=signed_in(request)) for user in users)
        self.message_user(request, f"Turned it off for {count} of {len(users)}.", messages.SUCCESS)

    @admin.action(description="Offboard the selected users…", permissions=["administer"])
    def offboard(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        administrator, leaving = signed_in(request), list(users)
        form = SuccessorForm(request.POST if self.is_confirmed(request) else None, leaving)
        try:
            check_may_offboard(administrator, leaving)
            if form.is_valid():
                offboard(administrator, leaving, form.cleaned_data["successor"])
                names = ", ".join(user.username for user in leaving)
                self.message_user(request, f"Offboarded {names}.", messages.SUCCESS)
                return None
        except (StateConflict, Forbidden) as error:
            self.message_user(request, error.message, messages.ERROR)
            return None
        return self.ask_to_confirm(
            request,
            users,
            lambda user: Effect(user.username, describe_offboarding(user)),
            verb="Offboard",
            warning="The account is deactivated and signed out. All its tokens, devices and "
            "runners are revoked, and it loses what is listed here. What the user wrote stays, "
            "and their personal Brain stays private.",
            form=form if form.brains or form.errors else None,
        )
