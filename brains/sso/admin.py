from typing import Any

from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount, SocialApp, SocialToken
from django.contrib import admin, messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from brains import audit, operations
from brains.admin_base import Audited, BrainFilter, InBrainAdmin, ReadOnly, SuperusersOnly
from brains.admin_grants import warn_of_unmanaged
from brains.models import Brain, GroupMapping, Invitation, Role
from brains.portal import signed_in
from brains.sso import groups, identities, providers
from brains.sso.admin_forms import GroupMappingForm, ProviderForm, redirect_uri_patterns
from brains.sso.environment import BRANDS

# allauth's own pages show client secrets, tokens and the seeds of second factors.
admin.site.unregister([Authenticator, SocialAccount, SocialApp, SocialToken])


class ForSuperusers(SuperusersOnly, Audited):
    """Whoever can add a provider or a mapping can become any user, or join any group."""

    @transaction.atomic
    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        for row in queryset:
            self.delete_model(request, row)


@admin.register(SocialApp)
class ProviderAdmin(ForSuperusers):
    heading = "Sign-in providers"
    form = ProviderForm
    list_display = ["name", "kind", "domains", "redirect_uri"]
    search_fields = ["name", "provider_id"]
    readonly_fields = ["redirect_uri"]
    fieldsets = [
        (None, {"fields": ["provider", "name", "redirect_uri", "client_id", "client_secret"]}),
        ("Who gets an account", {"fields": ["allowed_domains"]}),
        (
            "OpenID Connect only",
            {"fields": ["provider_id", "server_url", "scope", "groups_claim", "trusts_addresses"]},
        ),
    ]

    @admin.display(ordering="provider")
    def kind(self, app: SocialApp) -> str:
        return BRANDS.get(app.provider, "OpenID Connect")

    @admin.display(description="Allowed domains")
    def domains(self, app: SocialApp) -> str:
        return ", ".join(providers.allowed_domains(app)) or "By invitation only"

    @admin.display(description="Redirect URI")
    def redirect_uri(self, app: SocialApp) -> str:
        return providers.redirect_uri(app) if app.pk else redirect_uri_patterns()

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """No foreign key leads to what goes with a provider, so the stock page would miss it."""
        names, counts, lacking, protected = super().get_deleted_objects(objs, request)
        going = {providers.id_of(app) for app in objs} - set(providers.from_environment())
        stranded = identities.users_relying_on(going)
        counts |= {
            "linked identities": SocialAccount.objects.filter(provider__in=going).count(),
            "group mappings": GroupMapping.objects.filter(provider__in=going).count(),
        }
        if count := stranded.count():
            yours = ", yours among them" if stranded.contains(signed_in(request)) else ""
            names.append(
                format_html(
                    "<strong>Accounts left with no way to sign in: {}{}.</strong> They are kept, "
                    "but adding the provider again does not link them again. Each will need a "
                    "password from a superuser, on a server that takes passwords.",
                    count,
                    yours,
                )
            )
        return names, counts, lacking, protected

    def delete_model(self, request: HttpRequest, obj: SocialApp) -> None:
        """Or a later provider of the same short name would inherit these accounts."""
        provider = providers.id_of(obj)
        if provider not in providers.from_environment():
            for identity in SocialAccount.objects.filter(provider=provider):
                identities.forget(identity)
            GroupMapping.objects.filter(provider=provider).delete()
        obj.delete()


@admin.register(GroupMapping)
class GroupMappingAdmin(ForSuperusers):
    form = GroupMappingForm
    list_display = ["provider_group", "provider", "group"]
    list_filter = ["provider"]
    list_select_related = ["group"]
    search_fields = ["provider_group", "group__name"]
    autocomplete_fields = ["group"]

    def audit_details(self, obj: GroupMapping) -> dict[str, audit.Detail]:
        return {"group": obj.group_id, "provider": obj.provider}

    def save_model(self, request: HttpRequest, obj: GroupMapping, form: Any, change: bool) -> None:
        before = GroupMapping.objects.get(pk=obj.pk) if change else None
        obj.save()
        if before:
            self._release(request, before)

    def delete_model(self, request: HttpRequest, obj: GroupMapping) -> None:
        obj.delete()
        self._release(request, obj)

    def _release(self, request: HttpRequest, former: GroupMapping) -> None:
        group = former.group
        if count := groups.release_if_unmapped(group, former.provider, by=signed_in(request)):
            news = f"{former.provider} no longer maps to {group}. Members removed: {count}."
            self.message_user(request, news, messages.WARNING)
            warn_of_unmanaged(request, Brain.objects.filter(group_roles__group=group))


@admin.register(SocialAccount)
class IdentityAdmin(ForSuperusers):
    heading = "Linked identities"
    list_display = ["user", "provider", "uid", "last_login"]
    fields = ["user", "provider", "uid", "date_joined", "last_login"]
    list_filter = ["provider"]
    list_select_related = ["user"]
    search_fields = ["user__username", "user__email", "uid"]

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def delete_model(self, request: HttpRequest, obj: SocialAccount) -> None:
        identities.forget(obj)


@admin.register(Invitation)
class InvitationAdmin(ReadOnly, InBrainAdmin):
    least_role = Role.MANAGER
    list_display = ["__str__", "label", "brain", "role", "state", "created_by", "accepted_by"]
    list_filter = ["role", ("brain", BrainFilter)]
    list_select_related = ["brain", "created_by", "accepted_by"]
    search_fields = ["label", "created_by__username", "accepted_by__username"]
    actions = ["revoke"]

    @admin.action(description="Revoke the selected invitations")
    def revoke(self, request: HttpRequest, invitations: QuerySet[Invitation]) -> None:
        self.invoke_on_each(request, operations.REVOKE_INVITATION, invitations)
